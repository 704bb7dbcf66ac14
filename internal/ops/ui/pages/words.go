package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/steer"
	"pennant.dev/pennant/internal/ops/ui/screen"
)

// A message is cut to these many bytes in a list, and on its object's own screen.
const (
	shortMessage = 400
	longMessage  = 8192
)

func short(message string) string { return text.Line(message, shortMessage) }

func long(message string) string { return text.Line(message, longMessage) }

func label(category overview.Category) string {
	if category == overview.Waiting {
		return "Awaiting approval"
	}
	return strings.ToUpper(category.String()[:1]) + category.String()[1:]
}

// displayName leaves out the administrators' namespace, which is the only one on most hubs.
func displayName(namespace, name string) string {
	if namespace == "" || namespace == v1alpha1.FleetNamespace {
		return name
	}
	return namespace + "/" + name
}

func shortRevision(revision string) string { return text.Line(overview.Short(revision), 80) }

// personOf drops the address from git's "Name <address>".
func personOf(author string) string {
	name, _, _ := strings.Cut(author, " <")
	return text.Line(name, 80)
}

func figure(value *float64) string {
	if value == nil {
		return "–"
	}
	return screen.Number(*value)
}

func describeTally(tally overview.Tally) string {
	var parts []string
	for _, category := range overview.Categories {
		if tally[category] > 0 {
			parts = append(parts, screen.Number(tally[category])+" "+strings.ToLower(label(category)))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// Verb returns the words on the button for an action.
func Verb(request steer.Request) string {
	switch request.Type {
	case v1alpha1.ActionRollback:
		if request.To > 0 {
			return fmt.Sprint("Roll back to Release ", request.To)
		}
		return "Roll back"
	case v1alpha1.ActionSkip:
		if request.Window {
			return "Skip the window"
		}
		return "Skip stage " + request.Stage
	}
	return string(request.Type)
}

// actionPath returns the address of the page that confirms an action on the object at path.
func actionPath(path string, request steer.Request) string {
	to, window := "", ""
	if request.Window {
		window = "true"
	}
	if request.To > 0 {
		to = strconv.FormatInt(request.To, 10)
	}
	return screen.Location{Path: path + "/" + strings.ToLower(string(request.Type))}.With("cluster", request.Cluster, "stage", request.Stage, "to", to, "window", window)
}

func consequence(request steer.Request) string {
	switch request.Type {
	case v1alpha1.ActionRollback:
		if request.To > 0 {
			return "Each cluster returns to its content of that Release. No stage or gate delays it. " +
				"It cannot if a value, a chart or a Secret that the content was made from has changed since."
		}
		return "Each cluster that the latest change updated returns to its last healthy content. No stage or gate delays it."
	case v1alpha1.ActionRetry:
		return "Every halt, rollback and hold ends, and what git has now starts again from the first stage."
	case v1alpha1.ActionSkip:
		if request.Window {
			return "This change goes ahead now, whatever the DeliveryWindows say. Stages and approvals still apply, and the next change waits again."
		}
		return "The later stages go on without this one's proof, for this change only. Its own clusters still get the change when they can."
	case v1alpha1.ActionSuspend:
		return "Nothing new is delivered or withdrawn until it is resumed. What runs keeps running."
	}
	return "Changes that have waited are delivered, and drift is repaired."
}

func stageCategory(phase v1alpha1.StagePhase) overview.Category {
	switch phase {
	case v1alpha1.StagePassed:
		return overview.Healthy
	case v1alpha1.StageProgressing, v1alpha1.StageSoaking:
		return overview.Progressing
	case v1alpha1.StageAwaitingApproval:
		return overview.Waiting
	case v1alpha1.StageWaitingForWindow:
		return overview.Paused
	case v1alpha1.StageBlocked:
		return overview.Unknown
	case v1alpha1.StageStopped:
		return overview.Failing
	}
	return overview.Idle
}

// stageTally counts as idle the clusters that have yet to get the change.
func stageTally(counts v1alpha1.ClusterCounts) (tally overview.Tally) {
	tally[overview.Healthy], tally[overview.Failing], tally[overview.Unknown] = int(counts.Ready), int(counts.Failed), int(counts.Unknown)
	rest := max(int(counts.Selected)-tally.Total(), 0)
	tally[overview.Progressing] = min(rest, max(int(counts.Updated-counts.Ready-counts.Failed), 0))
	tally[overview.Idle] = rest - tally[overview.Progressing]
	return tally
}

func releaseCategory(phase v1alpha1.ReleasePhase) overview.Category {
	switch phase {
	case v1alpha1.ReleaseComplete:
		return overview.Healthy
	case v1alpha1.ReleaseProgressing:
		return overview.Progressing
	case v1alpha1.ReleaseHalted, v1alpha1.ReleaseRolledBack:
		return overview.Failing
	}
	return overview.Idle
}

// withChoice adds the present choice to a menu that lacks it, as it may for an address that was shared.
func withChoice(choices []string, chosen string) []string {
	if chosen == "" || slices.Contains(choices, chosen) {
		return choices
	}
	return append([]string{chosen}, choices...)
}

// openQuery is the query with which a cluster's screen shows one Placement's objects.
func openQuery(namespace, placement string) string {
	return "?placement=" + namespace + "/" + placement
}

func cellTitle(cell screen.Cell, row *screen.Row) string {
	if cell.Count < len(row.Clusters) {
		return fmt.Sprintf("%s on %d of %d", cell.State, cell.Count, len(row.Clusters))
	}
	return cell.State
}
