package importer

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
)

// What an import adds to the repository.
const (
	fleetFolder = v1alpha1.DefaultFleetPath
	filesFolder = "imported"
	reportFile  = "IMPORT.md"
)

// fleet is a Reading with its Placements and sources named.
type fleet struct {
	*Reading
	groups       []*group
	groupOf      map[*Unit]*group
	dependencies dependencyGraph
	// sources are by their final names, and sourceNames by their JSON.
	sources     map[string]*Source
	sourceNames map[string]string
}

func newFleet(reading *Reading) (*fleet, error) {
	f := &fleet{Reading: reading, groupOf: map[*Unit]*group{}, dependencies: dependencyGraph{}, sources: map[string]*Source{}, sourceNames: map[string]string{}}
	names, loader := sets.New[string](), fleetrepo.NewLoader()
	for _, cluster := range reading.Clusters {
		if names.Has(cluster.Name) {
			return nil, fmt.Errorf("two clusters would be named %s: name each with --cluster NAME=PATH", cluster.Name)
		}
		names.Insert(cluster.Name)
		if cluster.Labels == nil {
			cluster.Labels = map[string]string{}
		}
		if cluster.Values == nil {
			cluster.Values = map[string]any{}
		}
		dropInvalid(loader, cluster)
		f.dependencies.add(cluster)
	}
	f.groups = groupUnits(reading.Clusters, f.dependencies)
	nameGroups(f.groups)
	taken := sets.New(fleetFolder) // pennant install gives that name to the repository itself
	for _, g := range f.groups {
		for _, m := range g.members {
			f.groupOf[m.Unit] = g
		}
		if source := g.members[0].Source; source != nil && f.sourceNames[encode(source)] == "" {
			name := UniqueName(source.Name, taken)
			f.sources[name], f.sourceNames[encode(source)] = source, name
		}
	}
	return f, nil
}

// report adds a Finding that is about all clusters.
func (f *fleet) report(finding Finding) {
	for _, cluster := range f.Clusters {
		cluster.Findings = append(cluster.Findings, finding)
	}
}

// document is an object of the Fleet's folder, with its fields in the usual order.
type document struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       any      `json:"spec,omitempty"`
}

type metadata struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// files returns every new file but the report.
func (f *fleet) files() (map[string][]byte, error) {
	files := map[string][]byte{}
	add := func(name string, comments []string, object document) error {
		name = path.Join(fleetFolder, name)
		out := bytes.NewBuffer(files[name])
		if out.Len() > 0 {
			out.WriteString("---\n")
		}
		for _, comment := range comments {
			fmt.Fprintf(out, "# %s\n", text.Line(comment, 1024))
		}
		written, err := YAML(object)
		files[name] = append(out.Bytes(), written...)
		return err
	}
	version, specs := v1alpha1.GroupVersion.String(), map[*group]*v1alpha1.PlacementSpec{}
	for _, g := range f.groups {
		spec, own, err := g.merge()
		if err != nil {
			return nil, err
		}
		maps.Copy(files, own)
		f.complete(g, spec)
		specs[g] = spec
	}
	for _, set := range f.foldSets(specs) {
		if err := add("placement-sets/"+set.name+".yaml", []string{"From " + set.origin}, document{version, "PlacementSet", metadata{Name: set.name}, set.spec}); err != nil {
			return nil, err
		}
	}
	for _, g := range f.groups {
		spec := specs[g]
		if spec == nil {
			continue
		}
		if err := add("placements/"+g.name+".yaml", f.origins(g), document{version, "Placement", metadata{Name: g.name}, spec}); err != nil {
			return nil, err
		}
	}
	defaults := v1alpha1.PlacementDefaultsSpec{PruneLimit: new(intstr.FromString("50%"))}
	why := []string{"A change that would delete more of a Placement's objects from a cluster waits for pennant approve."}
	if err := add("defaults.yaml", why, document{version, "PlacementDefaults", metadata{Name: "limits"}, defaults}); err != nil {
		return nil, err
	}
	for _, cluster := range f.Clusters {
		object := document{APIVersion: version, Kind: "SpokeCluster", Metadata: metadata{cluster.Name, cluster.Labels}}
		if values := RawValues(cluster.Values); values != nil {
			object.Spec = v1alpha1.SpokeClusterSpec{Values: values}
		}
		if err := add("clusters.yaml", []string{"From " + cluster.Path}, object); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.sources)) {
		source := f.sources[name]
		if err := add("sources.yaml", nil, document{sourcev1.GroupVersion.String(), source.Kind, metadata{Name: name}, source.Spec}); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// complete sets the fields that name other objects, and the mode.
func (f *fleet) complete(g *group, spec *v1alpha1.PlacementSpec) {
	first := g.members[0]
	spec.Clusters, spec.Mode = f.chooseClusters(g), v1alpha1.ModeObserve
	if first.Source != nil {
		spec.SourceRef = &v1alpha1.SourceReference{Kind: first.Source.Kind, Name: f.sourceNames[encode(first.Source)]}
	}
	for _, needed := range f.dependencies[first.Unit] {
		spec.DependsOn = append(spec.DependsOn, v1alpha1.LocalReference{Name: f.groupOf[needed].name})
	}
	slices.SortFunc(spec.DependsOn, func(a, b v1alpha1.LocalReference) int { return strings.Compare(a.Name, b.Name) })
}

func (f *fleet) origins(g *group) (lines []string) {
	for _, m := range g.members {
		for _, unit := range m.cluster.Units {
			if unit.deliveredBy() != m.Unit {
				continue
			}
			if line := fmt.Sprintf("From %s, %s", unit.ID, unit.Place); !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
