package kustomize

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	// buildAnnotations starts the annotations in which kustomize keeps an object's earlier names.
	buildAnnotations = "internal.config.kubernetes.io"
	// maxName is the length of the longest value that is taken for a name.
	maxName = 253
)

type objectName struct{ namespace, name string }

// contents is what decides which other entries an entry must be built with.
type contents struct {
	objects []objectName
	// mentions are all the values that could be a name, in whatever field.
	mentions []string
	// qualifies is true if a reference may come with a namespace.
	qualifies bool
}

// scan parses a file as kustomize does.
func (b *Builder) scan(f file) (contents, error) {
	if known, found := b.scans.Get(f.hash); found {
		return known, nil
	}
	resources, err := provider.NewDepProvider().GetResourceFactory().SliceFromBytes(f.text)
	if err != nil {
		return contents{}, err
	}
	var c contents
	for _, resource := range resources {
		name := resource.GetName()
		if name == "" || strings.Contains(name+resource.GetKind(), ",") { // See group.
			return contents{}, errWholeOnly
		}
		// Nothing refers to a Namespace, though many objects mention one. All of them go by one name here,
		// because a kustomization's namespace renames them alike.
		if resource.GetKind() == types.NamespaceKind {
			name = types.NamespaceKind
		}
		c.objects = append(c.objects, objectName{resource.GetNamespace(), name})
		if !c.collect(resource.YNode(), 0) {
			return contents{}, errWholeOnly
		}
	}
	slices.Sort(c.mentions)
	c.mentions = slices.Clone(slices.Compact(c.mentions))
	b.scans.Add(f.hash, c, 256+len(f.text)+32*len(c.mentions))
	return c, nil
}

// collect adds the values below a node. It returns false if one is for kustomize's own bookkeeping, or is an alias.
func (c *contents) collect(node *kyaml.Node, depth int) bool {
	for i, child := range node.Content {
		if node.Kind == kyaml.MappingNode && i%2 == 0 {
			// At depth 1, a namespace is the object's own. A binding's subjects may be given one.
			c.qualifies = c.qualifies || child.Value == "subjects" || child.Value == "namespace" && depth > 1
		} else if child.Kind == kyaml.ScalarNode && len(child.Value) <= maxName {
			c.mentions = append(c.mentions, child.Value)
		}
		if child.Kind == kyaml.AliasNode || strings.HasPrefix(child.Value, buildAnnotations) || !c.collect(child, depth+1) {
			return false
		}
	}
	return true
}

// groups is a union-find over the indexes of entries. A group is known by its lowest index.
type groups []int

func (g groups) find(i int) int {
	for g[i] != i {
		g[i] = g[g[i]]
		i = g[i]
	}
	return i
}

func (g groups) join(i, j int) {
	i, j = g.find(i), g.find(j)
	g[max(i, j)] = min(i, j)
}

// follow calls visit with each name that an object has on its way from a folder to the root.
func (f *folder) follow(object objectName, visit func(objectName)) {
	visit(object)
	object.namespace = cmp.Or(f.common.Namespace, object.namespace)
	object.name = f.common.NamePrefix + object.name
	visit(object)
	object.name += f.common.NameSuffix
	visit(object)
	for _, parent := range f.includedBy {
		parent.folder.follow(object, visit)
	}
}

// group joins the entries that could affect each other. With the fields that readKustomization allows, kustomize
// finds a duplicate, a patch's object or a reference's object only by a name that the object has or has had. So
// entries are joined if they share such a name, or one mentions the other's.
func (t *tree) group() (groups, error) {
	g, owners := make(groups, len(t.entries)), map[string]int{}
	unusual := false
	for i, e := range t.entries {
		g[i] = i
		for _, object := range e.objects {
			e.folder.follow(object, func(had objectName) {
				if owner, found := owners[had.name]; found {
					g.join(i, owner)
				}
				owners[had.name] = i
				// Kustomize splits earlier names at commas, and then fails for any referrer that looks at the object.
				unusual = unusual || len(had.name) > maxName || strings.Contains(had.name+had.namespace, ",")
			})
		}
	}
	for name := range owners {
		if suffix := hashSuffix.FindString(name); suffix != "" { // A generator's hash might give this name too.
			_, hasStem := owners[strings.TrimSuffix(name, suffix)]
			unusual = unusual || hasStem
		}
	}
	for _, f := range t.folders {
		for _, value := range f.common.CommonAnnotations {
			_, isName := owners[value] // Some annotations of an Ingress are references.
			unusual = unusual || isName
		}
	}
	if unusual {
		return nil, errWholeOnly
	}
	for i, e := range t.entries {
		for _, mention := range e.mentions {
			if owner, found := owners[mention]; found {
				g.join(i, owner)
			}
		}
	}
	t.joinByNamespace(g)
	return g, nil
}

// joinByNamespace covers the one way in which an unrelated object matters. For a reference with a namespace, kustomize
// looks among the objects that were written in that namespace, and only if there are none among those that were moved
// there. So an object that may be referred to that way is joined with all that were written where it moves to.
func (t *tree) joinByNamespace(g groups) {
	qualifies, patched := map[int]bool{}, map[int]bool{}
	for i, e := range t.entries {
		group := g.find(i)
		qualifies[group], patched[group] = qualifies[group] || e.qualifies, patched[group] || e.isPatch
	}
	writtenIn, movedTo := map[string][]int{}, map[string][]int{}
	for i, e := range t.entries {
		for _, object := range e.objects {
			written := cmp.Or(object.namespace, resid.DefaultNamespace)
			writtenIn[written] = append(writtenIn[written], i)
			mayHaveForgotten := false
			e.folder.follow(object, func(had objectName) {
				moved := cmp.Or(had.namespace, resid.DefaultNamespace)
				if moved != written && patched[g.find(i)] { // A patch can erase the record of where it was written.
					mayHaveForgotten, writtenIn[moved] = true, append(writtenIn[moved], i)
				}
				if (moved != written || mayHaveForgotten) && qualifies[g.find(i)] {
					movedTo[moved] = append(movedTo[moved], i)
				}
			})
		}
	}
	for namespace, moved := range movedTo {
		if len(writtenIn[namespace]) > 0 {
			for _, i := range slices.Concat(moved, writtenIn[namespace]) {
				g.join(i, moved[0])
			}
		}
	}
}
