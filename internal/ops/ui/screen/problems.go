package screen

import (
	"cmp"
	"fmt"
	"slices"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/ui/live"
)

const maxProblems = 8

// Problem is one thing that needs attention, on however many clusters.
type Problem struct {
	Category overview.Category
	// Kind and Name say what has the problem. Both are empty for clusters that are offline.
	Kind, Namespace, Name string
	Reason, Message       string
	// Clusters are sorted. There are none if the problem is the object's own.
	Clusters []string
}

// problemsOf returns what needs attention, the most urgent and then the most widespread first.
func problemsOf(view *live.View, at Location, members []*member, placements []*live.Placement) (problems []Problem) {
	namespaces := map[string]bool{}
	shown := make(map[string]bool, len(members))
	offline := Problem{Category: overview.Unknown, Reason: v1alpha1.ReasonOffline, Message: "No agent is connected. Each cluster keeps what it runs, and catches up when it returns"}
	for _, m := range members {
		if shown[m.Name] = true; m.Offline() {
			offline.Clusters = append(offline.Clusters, m.Name)
		}
	}
	if len(offline.Clusters) > 0 {
		problems = append(problems, offline)
	}
	for _, p := range placements {
		namespaces[p.Namespace] = true
		problems = append(problems, placementProblems(p, shown)...)
	}
	unfiltered := at.Get("q")+at.Get("placement")+at.Get("namespace") == ""
	for _, feed := range view.Feeds {
		if category := feed.Category(); category > overview.Progressing && (unfiltered || namespaces[feed.Namespace]) {
			problems = append(problems, Problem{category, feed.Kind, feed.Namespace, feed.Name, feed.Reason, feed.Message, nil})
		}
	}
	if unfiltered {
		problems = append(problems, withdrawalProblems(view.Withdrawals)...)
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(b.Category, a.Category), len(b.Clusters)-len(a.Clusters))
	})
	return problems
}

// withdrawalProblems returns, for each deleted Placement, one for the clusters that it is leaving and one for those
// that it fails to leave.
func withdrawalProblems(withdrawals []overview.Withdrawal) (problems []Problem) {
	for _, w := range withdrawals {
		category := overview.Progressing
		if w.Stuck {
			category = overview.Failing
		}
		i := slices.IndexFunc(problems, func(p Problem) bool {
			return p.Category == category && p.Namespace == w.Namespace && p.Name == w.Placement
		})
		if i < 0 {
			i, problems = len(problems), append(problems, Problem{category, "Deleted Placement", w.Namespace, w.Placement, w.Reason, w.Message, nil})
		}
		problems[i].Clusters = append(problems[i].Clusters, w.Cluster)
	}
	return problems
}

// placementProblems returns one for each way in which the shown clusters fail or drift, and one for the Placement
// itself, unless its state only repeats one of those.
func placementProblems(p *live.Placement, shown map[string]bool) (problems []Problem) {
	repeats := p.Step.Reason == v1alpha1.ReasonOffline
	for _, set := range alike(p, func(d *live.Delivery) bool {
		return d.Category == overview.Failing || d.Category == overview.Drifted || d.State == v1alpha1.ReasonUnreadable
	}) {
		repeats = repeats || set.State == p.Step.Reason
		if clusters := slices.DeleteFunc(set.Clusters, func(name string) bool { return !shown[name] }); len(clusters) > 0 {
			problems = append(problems, Problem{set.Category, "Placement", p.Namespace, p.Name, set.State, p.On(clusters[0]).Message, clusters})
		}
	}
	own := p.Step
	if p.Suspended() && own.Category() < overview.Paused {
		own.State = condition.Reconciling.Because(v1alpha1.ReasonSuspended, "Nothing new is delivered until it is resumed")
	}
	if own.Category() > overview.Progressing && !repeats {
		problems = append(problems, Problem{own.Category(), "Placement", p.Namespace, p.Name, own.Reason, ownMessage(p, own.Message), nil})
	}
	return problems
}

// Headline answers "is the fleet all right?" in one sentence.
type Headline struct {
	Category overview.Category
	Text     string
}

// headlineOf calls the fleet healthy only if its status is current, and nothing else is to be said.
func headlineOf(view *live.View, clusters overview.Tally, problems []Problem) Headline {
	if view.Stale() {
		return Headline{overview.Unknown, "The fleet's state is not known"}
	}
	worst := clusters.Worst()
	if len(problems) > 0 && (problems[0].Category > worst || problems[0].Category == overview.Waiting && worst == overview.Waiting) {
		first, alike := problems[0], 0
		for _, problem := range problems {
			if problem.Category == first.Category && len(problem.Clusters) == 0 {
				alike++
			}
		}
		subject := first.Kind + " " + first.Name
		if alike > 1 {
			subject += fmt.Sprintf(" and %s more", Number(alike-1))
		}
		return Headline{first.Category, subject + " " + predicate(first.Category, max(alike, 1))}
	}
	count, total := clusters[worst], clusters.Total()
	switch {
	case total == 0:
		return Headline{overview.Idle, "No cluster to show"}
	case worst == overview.Idle:
		return Headline{worst, "Nothing is delivered yet"}
	case view.Loading(live.SpokeClusters): // The total is not known yet.
		return Headline{worst, Count(count, "cluster") + " " + predicate(worst, count)}
	case total == 1:
		return Headline{worst, "The cluster " + predicate(worst, 1)}
	case count == total:
		return Headline{worst, fmt.Sprintf("All %s clusters %s", Number(total), predicate(worst, total))}
	case worst == overview.Healthy:
		return Headline{worst, "Every cluster with a Placement is healthy"}
	}
	return Headline{worst, fmt.Sprintf("%s of %s clusters %s", Number(count), Number(total), predicate(worst, count))}
}

func predicate(category overview.Category, count int) string {
	verb := "are "
	if count == 1 {
		verb = "is "
	}
	switch category {
	case overview.Waiting:
		return verb + "waiting for approval"
	case overview.Unknown:
		return verb + "out of reach"
	case overview.Drifted:
		return verb + "drifting from git"
	case overview.Progressing:
		return verb + "changing"
	}
	return verb + category.String()
}
