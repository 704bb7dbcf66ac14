package diff

import (
	"fmt"
	"slices"
	"strings"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/kube/manifest"
	"pennant.dev/pennant/internal/ops/preview"
)

// This file has the wording of a Report. Text, Markdown and the web view only lay it out.

const (
	sampleSize = 5
	// maxVariants is how many changes that differ only in their values are shown.
	maxVariants = 3
	// maxNotice bounds one item of the summary.
	maxNotice = 1000
)

// Outline is the wording of a Report. Characters that could hide or reorder text are escaped, and nothing else is.
type Outline struct {
	Headline string
	// Notices are the lists of the summary, the most urgent first.
	Notices []Section
	// Fleet has the changes to the Fleet's objects, as lines of text.
	Fleet string
	// Blocks are the changes to the objects on the clusters.
	Blocks []Block
}

// Section is a titled list. Its items hold users' text, and its title none.
type Section struct {
	Title string
	Items []string
}

// Block is a heading, a note and the lines of a unified diff. All of it is users' text. Note and Body may be empty.
type Block struct{ Heading, Note, Body string }

// Outline returns the report's wording, with the changes that differ only in their values folded.
func (r *Report) Outline() Outline {
	outline := Outline{Headline: r.headline(), Notices: r.notices(), Fleet: text.Escape(r.fleetBlock()), Blocks: r.blocks()}
	for i, notice := range outline.Notices {
		items := make([]string, len(notice.Items)) // The report owns some of these lists.
		for j, item := range notice.Items {
			items[j] = text.Line(text.EscapeLine(item), maxNotice)
		}
		outline.Notices[i].Items = items
	}
	for i, b := range outline.Blocks {
		outline.Blocks[i] = Block{text.EscapeLine(b.Heading), text.EscapeLine(b.Note), text.Escape(b.Body)}
	}
	return outline
}

func (r *Report) headline() string {
	if !r.Changed && len(r.Errors) == 0 {
		return "No changes."
	}
	line := "No object changes"
	if r.Objects != (Counts{}) {
		clusters := map[string]bool{}
		for _, change := range r.Changes {
			for _, cluster := range change.Clusters {
				if change.State == Applied || change.State == Held {
					clusters[cluster] = true
				}
			}
		}
		line = fmt.Sprintf("Objects on %s: %s", text.Count(len(clusters), "cluster"), r.Objects)
	}
	var held, undetermined int
	for _, p := range r.Placements {
		held, undetermined = held+min(len(p.Held), 1), undetermined+min(len(p.Undetermined), 1)
	}
	if undetermined > 0 && r.Objects == (Counts{}) {
		line = "No object is known to change"
	}
	if held > 0 {
		line += fmt.Sprintf(". %s held", text.Count(held, "Placement"))
	}
	if undetermined > 0 {
		line += fmt.Sprintf(". %s undetermined", text.Count(undetermined, "Placement"))
	}
	if len(r.Errors) > 0 {
		line += ". " + text.Count(len(r.Errors), "error")
	}
	return line + "."
}

func (c Counts) String() string {
	line := fmt.Sprintf("%d added, %d changed, %d deleted", c.Added, c.Changed, c.Deleted)
	if c.Moved > 0 {
		line += fmt.Sprintf(", %d moved", c.Moved)
	}
	if c.Kept > 0 {
		line += fmt.Sprintf(", %d kept", c.Kept)
	}
	return line
}

// listNames returns "edge-1, edge-2", or "300 clusters (edge-1, … and 295 more)".
func listNames(names []string, noun string) string {
	if len(names) <= sampleSize {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s (%s)", text.Count(len(names), noun), text.Sample(names, sampleSize))
}

func (r *Report) notices() []Section {
	remarks := func(of func(*Placement) []Remark) (items []string) {
		for _, p := range r.Placements {
			for _, remark := range of(p) {
				item := p.Name
				if len(remark.Clusters) > 0 {
					item += " on " + listNames(remark.Clusters, "cluster")
				}
				if item += ": " + remark.Reason; remark.Gate == v1alpha1.GateWindow {
					item += fmt.Sprintf(" (pennant skip %s --window)", p.Name)
				} else if remark.Gate != "" {
					item += fmt.Sprintf(" (pennant approve %s)", p.Name)
				}
				items = append(items, item)
			}
		}
		return items
	}
	return slices.DeleteFunc([]Section{
		{"Errors", r.Errors},
		{"Held", remarks(func(p *Placement) []Remark { return p.Held })},
		{"Undetermined", remarks(func(p *Placement) []Remark { return p.Undetermined })},
		{"Left as it is", remarks(func(p *Placement) []Remark { return p.Untouched })},
		{"Warnings", r.Warnings},
		{"Compared", r.compared()},
	}, func(s Section) bool { return len(s.Items) == 0 })
}

func (r *Report) compared() (items []string) {
	for _, p := range r.Placements {
		for _, c := range p.Compared {
			items = append(items, fmt.Sprintf("%s on %s: %s → %s", p.Name, listNames(c.Clusters, "cluster"), c.From, c.To))
		}
	}
	return items
}

func (v *Version) String() string {
	switch {
	case v == nil:
		return "nothing"
	case v.Release == 0:
		return preview.ShortRevision(v.Revision)
	}
	return fmt.Sprintf("Release %d (%s)", v.Release, preview.ShortRevision(v.Revision))
}

// fleetBlock lists the changes to the Fleet's objects, folding those that differ only in their values.
func (r *Report) fleetBlock() string {
	var out strings.Builder
	for _, group := range groupBy(r.Fleet, func(c FleetChange) string {
		paths := []string{c.Kind, string(c.Action)}
		for _, field := range c.Fields {
			path, _, _ := strings.Cut(field, ": ")
			paths = append(paths, path)
		}
		return strings.Join(paths, "\n")
	}) {
		slices.SortStableFunc(group, func(a, b FleetChange) int { return len(b.Names) - len(a.Names) })
		var rest []string
		for i, change := range group {
			if i >= maxVariants {
				rest = append(rest, change.Names...)
				continue
			}
			fmt.Fprintf(&out, "%s %s %s", change.Action, change.Kind, listNames(change.Names, "object"))
			if change.Note != "" {
				out.WriteString(": " + change.Note)
			}
			for _, field := range change.Fields {
				out.WriteString("\n  " + text.Line(text.EscapeLine(field), 1000))
			}
			out.WriteString("\n")
		}
		if len(rest) > 0 {
			fmt.Fprintf(&out, "and the same fields, with other values, in %s\n", listNames(rest, "object"))
		}
	}
	return out.String()
}

// blocks returns the objects' changes. Of those that differ only in their values, it shows the most common
// in full, and for the next few only the lines that differ.
func (r *Report) blocks() (all []Block) {
	for _, group := range groupBy(r.Changes, func(c *Change) string { return c.groupKey }) {
		slices.SortStableFunc(group, func(a, b *Change) int { return len(b.Clusters) - len(a.Clusters) })
		first := group[0]
		all = append(all, Block{first.heading(), first.Note, first.Diff})
		var rest []string
		for i, variant := range group[1:] {
			if i+1 >= maxVariants {
				rest = append(rest, variant.Clusters...)
			} else if body := otherLines(variant.Diff, first.Diff); len(body) > 0 {
				all = append(all, Block{variant.heading(), "as above, but for these lines", body})
			} else {
				all = append(all, Block{variant.heading(), variant.Note, variant.Diff})
			}
		}
		if len(rest) > 0 {
			all = append(all, Block{
				Heading: fmt.Sprintf("%s: likewise on %s", first.Placement, listNames(rest, "cluster")),
				Note:    fmt.Sprintf("with %s of values, which -o json lists", text.Count(len(group)-maxVariants, "other set")),
			})
		}
	}
	return all
}

func (c *Change) heading() string {
	action := string(c.Action)
	if c.From != "" {
		action += " from " + c.From
	}
	if c.State != Applied {
		action += " (" + string(c.State) + ")"
	}
	return fmt.Sprintf("%s: %s %s on %s", c.Placement, manifest.Describe(c.Kind, c.Namespace, c.Name), action, listNames(c.Clusters, "cluster"))
}

// otherLines returns the changed lines of a diff that are not in the same place in another.
func otherLines(diff, shown string) string {
	ours, theirs := slices.Collect(strings.Lines(newPatch(diff).lines)), slices.Collect(strings.Lines(newPatch(shown).lines))
	if len(ours) != len(theirs) {
		return ""
	}
	var out strings.Builder
	for i, line := range ours {
		if line != theirs[i] {
			out.WriteString(line)
		}
	}
	return out.String()
}

// groupBy groups items by a key, in the order in which each key first appears.
func groupBy[T any](items []T, key func(T) string) (all [][]T) {
	positions := map[string]int{}
	for _, item := range items {
		k := key(item)
		if _, found := positions[k]; !found {
			positions[k], all = len(all), append(all, nil)
		}
		all[positions[k]] = append(all[positions[k]], item)
	}
	return all
}
