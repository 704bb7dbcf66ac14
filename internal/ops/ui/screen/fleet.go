package screen

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/internal/ops/overview"
	"pennant.dev/pennant/internal/ops/ui/live"
)

const (
	rowsPerPage    = 30
	columnsPerPage = 24
	// maxGroups is how many groups get a card.
	maxGroups = 24
	// maxChoices is how many labels or namespaces a menu offers.
	maxChoices = 100
)

// Fleet is the first screen. Its parameters are q (a search), namespace, placement (an ID), state, group (a label),
// like (a cluster, to list those of its row), page and columns.
type Fleet struct {
	Headline Headline
	// Partial is true until the Bundles have been read. Only the headline and the problems are worked out then.
	Partial bool
	// Uncounted is true until the SpokeClusters have been read too. Tally has only those that a Placement names then.
	Uncounted bool
	// Tally counts the clusters that match, whatever their state.
	Tally overview.Tally
	// Placements is the number that match.
	Placements int
	// Groups are the first maxGroups of GroupCount.
	Groups     []*Group
	GroupCount int
	// Problems are the first maxProblems of ProblemCount.
	Problems     []Problem
	ProblemCount int
	Columns      Page[*live.Placement]
	Rows         Page[*Row]
	// LabelKeys and Namespaces are the choices of the filters.
	LabelKeys, Namespaces []string
}

// Group is the clusters that have one value of a label.
type Group struct {
	Value string
	// Unlabelled is true for the clusters that lack the label.
	Unlabelled bool
	Tally      overview.Tally
}

// Row is the clusters of one Group that are in the same state for the same causes.
type Row struct {
	Group    *Group
	Category overview.Category
	// Clusters are sorted.
	Clusters []string
	// Cells has one for each column of the page.
	Cells []Cell

	members []*member
}

// Cell is where a Placement stands on a Row's clusters.
type Cell struct {
	// Delivery is the worst of them, or nil if the Placement is on none of the clusters.
	*live.Delivery
	// Count is how many of the clusters are in its category.
	Count int
}

// member is a cluster that the filters let through.
type member struct {
	*live.Cluster
	// position is that among the View's clusters.
	position int
	hits     hits
	matched  bool
	// category is the worst that it has, and causes are the deliveries in that category.
	category overview.Category
	causes   []cause
}

type cause struct {
	placement *live.Placement
	*live.Delivery
}

// NewFleet works the screen out.
func NewFleet(view *live.View, at Location) *Fleet {
	members, placements := filterFleet(view, at)
	f := &Fleet{Partial: view.Loading(live.FleetKinds...), Uncounted: view.Loading(live.SpokeClusters), Placements: len(placements), LabelKeys: live.Shared(view, "label keys", func() []string { return labelKeys(view) }), Namespaces: Namespaces(view)}
	for _, m := range members {
		f.Tally[m.category]++
	}
	problems := problemsOf(view, at, members, placements)
	f.Problems, f.ProblemCount = problems[:min(len(problems), maxProblems)], len(problems)
	f.Headline = headlineOf(view, f.Tally, problems)
	if f.Partial {
		if f.Headline.Category <= overview.Healthy {
			f.Headline = Headline{overview.Idle, "No cluster reports a problem"}
		}
		return f
	}

	if len(placements) > columnsPerPage {
		slices.SortStableFunc(placements, func(a, b *live.Placement) int { return cmp.Compare(b.Category(), a.Category()) })
	}
	f.Columns = paginate(placements, columnsPerPage, at, "columns")
	groups, rows := groupRows(members, at)
	f.Groups, f.GroupCount = groups[:min(len(groups), maxGroups)], len(groups)
	f.Rows = paginate(rows, rowsPerPage, at, "page")
	fillCells(view, f.Rows.Items, f.Columns.Items)
	return f
}

// filterFleet returns the clusters and the Placements that have a delivery which matches, or that match by themselves.
// A delivery matches the words that are in its state or message, or in the names of its cluster and its Placement.
func filterFleet(view *live.View, at Location) (members []*member, placements []*live.Placement) {
	query, namespace, only := parseSearch(at.Get("q")), at.Get("namespace"), at.Get("placement")
	// all has one for each of the View's clusters. Those that the selectors refuse have no Cluster.
	all := make([]member, len(view.Clusters))
	members = make([]*member, 0, len(all))
	for i, cluster := range view.Clusters {
		if query.selects(cluster.Labels) {
			m := &all[i]
			m.Cluster, m.position, m.hits = cluster, i, query.find(cluster.Name)
			if !query.complete(m.hits) {
				for _, value := range cluster.Labels {
					m.hits |= query.find(value)
				}
			}
			m.matched = namespace == "" && only == "" && query.complete(m.hits)
			members = append(members, m)
		}
	}
	for _, p := range view.Placements {
		if namespace != "" && p.Namespace != namespace || only != "" && p.ID() != only {
			continue
		}
		own := query.find(p.Name)
		matched := len(query.selectors) == 0 && query.complete(own)
		var last *live.Delivery
		var said hits
		for d, i := range p.Among(view.Clusters) {
			if i < 0 || all[i].Cluster == nil {
				continue
			}
			if last == nil || d.State != last.State || d.Message != last.Message { // Most say what their neighbour says.
				last, said = d, query.find(d.State, d.Message)
			}
			if m := &all[i]; query.complete(own | m.hits | said) {
				matched, m.matched = true, true
				m.add(cause{p, d})
			}
		}
		if matched {
			placements = append(placements, p)
		}
	}
	members = slices.DeleteFunc(members, func(m *member) bool { return !m.matched })
	for _, m := range members {
		if m.Offline() && m.category <= overview.Unknown { // Whatever it has, it is offline in the same way.
			m.category, m.causes = overview.Unknown, nil
		}
	}
	return members, placements
}

func (m *member) add(c cause) {
	if c.Category > m.category {
		m.category, m.causes = c.Category, m.causes[:0]
	}
	if c.Category == m.category && c.Category > overview.Healthy {
		m.causes = append(m.causes, c)
	}
}

// rowKey is equal for the clusters that can share a Row.
type rowKey struct {
	group    *Group
	category overview.Category
	causes   string
}

func (m *member) rowKey(group *Group) rowKey {
	var causes strings.Builder
	for _, c := range m.causes {
		causes.WriteString(c.placement.ID() + " " + c.Cause + "\n")
	}
	return rowKey{group, m.category, causes.String()}
}

// groupRows returns the groups, and the rows that the parameters state and like ask for. Clusters that fail in the
// same way share a row. Others do so only if they would not fit on one page.
func groupRows(members []*member, at Location) (groups []*Group, rows []*Row) {
	byValue, keys := map[Group]*Group{}, make([]rowKey, len(members))
	label, likeName := at.Get("group"), at.Get("like")
	var like *rowKey
	for i, m := range members {
		var id Group
		if label != "" {
			value, labelled := m.Labels[label]
			id = Group{Value: value, Unlabelled: !labelled}
		}
		if byValue[id] == nil {
			byValue[id] = new(id)
		}
		byValue[id].Tally[m.category]++
		if keys[i] = m.rowKey(byValue[id]); m.Name == likeName {
			like = &keys[i]
		}
	}
	byKey := map[rowKey]*Row{}
	for i, m := range members {
		key := keys[i]
		if !at.wants(m.category) || likeName != "" && (like == nil || key != *like) {
			continue
		}
		shares := like == nil && (m.category == overview.Failing || len(members) > rowsPerPage)
		row := byKey[key]
		if row == nil || !shares {
			row = &Row{Group: key.group, Category: m.category}
			rows, byKey[key] = append(rows, row), row
		}
		row.Clusters, row.members = append(row.Clusters, m.Name), append(row.members, m)
	}
	slices.SortStableFunc(rows, func(a, b *Row) int {
		return cmp.Or(compareGroups(a.Group, b.Group), cmp.Compare(b.Category, a.Category), len(b.Clusters)-len(a.Clusters))
	})
	return slices.SortedFunc(maps.Values(byValue), compareGroups), rows
}

// compareGroups puts those with a failure first, and otherwise goes by name, so that groups seldom change places.
func compareGroups(a, b *Group) int {
	rank := func(g *Group) int {
		switch {
		case g.Tally[overview.Failing] > 0:
			return 0
		case g.Unlabelled:
			return 2
		}
		return 1
	}
	return cmp.Or(rank(a)-rank(b), strings.Compare(a.Label(), b.Label()))
}

// Label returns what to call the group.
func (g *Group) Label() string {
	if g.Unlabelled {
		return "(no label)"
	}
	return cmp.Or(g.Value, "(empty)")
}

// fillCells gives each row a Cell for each column.
func fillCells(view *live.View, rows []*Row, columns []*live.Placement) {
	rowOf := make([]*Row, len(view.Clusters))
	for _, row := range rows {
		for _, m := range row.members {
			rowOf[m.position] = row
		}
		row.Cells, row.members = make([]Cell, len(columns)), nil
	}
	for column, p := range columns {
		for d, i := range p.Among(view.Clusters) {
			if i < 0 || rowOf[i] == nil {
				continue
			}
			switch cell := &rowOf[i].Cells[column]; {
			case cell.Delivery == nil || d.Category > cell.Category:
				*cell = Cell{d, 1}
			case d.Category == cell.Category:
				cell.Count++
			}
		}
	}
}

func labelKeys(view *live.View) []string {
	keys := sets.New[string]()
	for _, cluster := range view.Clusters {
		for key := range cluster.Labels {
			if !strings.HasPrefix(key, "pennant.dev/") {
				keys.Insert(key)
			}
		}
	}
	return sets.List(keys)[:min(len(keys), maxChoices)]
}

// Namespaces returns those that have a Placement.
func Namespaces(view *live.View) (names []string) {
	for _, p := range view.Placements {
		if len(names) < maxChoices && (len(names) == 0 || names[len(names)-1] != p.Namespace) {
			names = append(names, p.Namespace)
		}
	}
	return names
}
