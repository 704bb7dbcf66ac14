package fleetrepo_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/fleetrepo"
)

const (
	placement = `apiVersion: pennant.dev/v1alpha1
kind: Placement
metadata:
  name: web
spec:
  clusters:
    all: true
  template:
    path: apps/web
`
	cluster = `apiVersion: pennant.dev/v1alpha1
kind: SpokeCluster
metadata:
  name: edge
  labels:
    a: b
    env: prod
`
	repository = `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: apps}
spec:
  interval: 1m
  url: https://git.example/apps
`
	freeze = `apiVersion: pennant.dev/v1alpha1
kind: DeliveryWindow
metadata: {name: freeze}
spec:
  type: Deny
  clusters: {all: true}
`
)

func folder(files ...string) fstest.MapFS {
	source := fstest.MapFS{"fleet/README.md": {}, "fleet/.yamllint.yaml": {Data: []byte("rules: {}")}}
	for i, text := range files {
		source[fmt.Sprintf("fleet/sub/%c.yaml", 'a'+i)] = &fstest.MapFile{Data: []byte(text)}
	}
	return source
}

func TestObjectsStayAsWrittenAndTypedCopiesGetDefaults(t *testing.T) {
	contents, err := fleetrepo.Load(folder(cluster+"---\n"+placement, repository), "./fleet/", "fleet")
	if err != nil {
		t.Fatal(err)
	}
	if len(contents.Objects) != 3 || len(contents.Placements) != 1 || len(contents.Clusters) != 1 {
		t.Fatalf("got %+v", contents)
	}
	written := contents.Objects[1]
	_, defaulted := written.Content.Object["spec"].(map[string]any)["emptyPolicy"]
	if written.File != "fleet/sub/a.yaml" || written.Line != 9 || written.Content.GetNamespace() != "fleet" || defaulted {
		t.Errorf("got %+v", written)
	}
	if typed := contents.Placements[0]; typed.Spec.EmptyPolicy != v1alpha1.EmptyHold || typed.Spec.RemovalLimit != nil || typed.Namespace != "fleet" {
		t.Errorf("got %+v", typed)
	}
	if typed := contents.Clusters[0]; typed.Namespace != "" || typed.Labels["env"] != "prod" {
		t.Errorf("got %+v", typed)
	}
}

func TestAFaultRefusesTheFolderAndNamesItsLine(t *testing.T) {
	metadata := func(line string) string {
		return strings.Replace(placement, "  name: web\n", "  name: web\n  "+line+"\n", 1)
	}
	for want, text := range map[string]string{
		`a.yaml:10: Placement web: unknown field "spec.template.paht"`:                    placement + "    paht: x\n",
		`a.yaml:5: Placement web: unknown field "metadata.label"`:                         metadata("label: {}"),
		`a.yaml:10: Placement web: spec.emptyPolicy: supported values`:                    placement + "  emptyPolicy: Keep\n",
		`a.yaml:10: Placement web: spec.suspend: must be of type boolean`:                 placement + "  suspend: maybe\n",
		`a.yaml:10: Placement web: spec.values: must be of type object`:                   placement + "  values: [1]\n",
		`a.yaml:10: Placement web: spec.pruneLimit: must be a number without quotes, or`:  placement + "  pruneLimit: 150%\n",
		`a.yaml:7: DeliveryWindow freeze: spec.from: must be a date with a time and`:      freeze + "  from: 2027-12-24\n",
		`a.yaml:8: Placement web: spec.template: set either path or chart`:                strings.Replace(placement, "path: apps/web", "defaultNamespace: a", 1),
		`a.yaml:7: Placement web: spec.clusters.selector: an empty`:                       strings.Replace(placement, "all: true", "selector: {}", 1),
		`a.yaml:7: Placement web: spec.clusters.names[1]: Duplicate`:                      strings.Replace(placement, "all: true", "names: [a, a]", 1),
		`a.yaml:4: Placement Web: metadata.name: a lowercase RFC 1123`:                    strings.Replace(placement, "name: web", "name: Web", 1),
		`a.yaml:5: Placement web: is in the namespace "other"`:                            metadata("namespace: other"),
		`a.yaml:5: Placement web: metadata.finalizers cannot be set`:                      metadata("finalizers: [a.example/b]"),
		`a.yaml:5: Placement web: metadata.ownerReferences cannot be set`:                 metadata("ownerReferences: []"),
		`a.yaml:5: Placement web: metadata.resourceVersion cannot be set`:                 metadata(`resourceVersion: "1"`),
		`a.yaml:5: Placement web: the label "pennant.dev/fleet-namespace"`:                metadata("labels: {pennant.dev/fleet-namespace: a}"),
		`a.yaml:5: Placement web: the annotation "action.pennant.dev/retry" names a user`: metadata("annotations: {action.pennant.dev/retry: alice}"),
		`a.yaml:10: Placement web: status is written by the hub`:                          placement + "status: {}\n",
		`a.yaml:1: Placement web: apiVersion must be`:                                     strings.Replace(placement, "v1alpha1", "v1", 1),
		`a.yaml:2: Approval web: a Fleet's folder holds only`:                             strings.Replace(placement, "Placement", "Approval", 1),
		`a.yaml:11: Placement web is also defined at fleet/sub/a.yaml:1`:                  placement + "---\n" + placement,
		`a.yaml:7: SpokeCluster edge: metadata.labels: the value of "env"`:                strings.Replace(cluster, "prod", "no", 1),
		`a.yaml:7: SpokeCluster edge: metadata.labels.env: a valid label`:                 strings.Replace(cluster, "prod", "a b", 1),
		`a.yaml:1: SpokeCluster a.b: a cluster's name is a DNS label`:                     strings.Replace(cluster, "edge", "a.b", 1),
		`a.yaml:8: SpokeCluster edge: is cluster-scoped`:                                  cluster + "  namespace: fleet\n",
		`a.yaml:5: GitRepository apps: spec.interval cannot be decoded`:                   strings.Replace(repository, "1m", "9999999h", 1),
		`a.yaml:6: GitRepository apps: spec.url: must be a URL that starts with`:          strings.Replace(repository, "https://", "ftp://me:hunter2@", 1),
	} {
		contents, err := fleetrepo.Load(folder(text), "fleet", "fleet")
		if contents != nil || err == nil || !strings.Contains(err.Error(), "fleet/sub/"+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestOnlyTheFleetNamespaceDefinesClusters(t *testing.T) {
	loader := fleetrepo.NewLoader()
	if _, err := loader.Load(folder(cluster), "fleet", "fleet"); err != nil {
		t.Fatal(err)
	}
	if _, err := loader.Load(folder(cluster), "fleet", "team-a"); err == nil || !strings.Contains(err.Error(), "may define clusters") {
		t.Errorf("got %v", err)
	}
}

func TestAbsenceIsAnError(t *testing.T) {
	for path, want := range map[string]string{"fleet": "holds no objects", "flet": "does not exist", "fleet/README.md": "is a file", "../fleet": `holds ".."`} {
		if _, err := fleetrepo.Load(folder("# nothing\n"), path, "fleet"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestAllErrorsAreReportedUpToACap(t *testing.T) {
	_, err := fleetrepo.Load(folder("a: [", strings.Repeat(placement+"  typo: 1\n---\n", 29)), "fleet", "fleet")
	if err == nil {
		t.Fatal("no error")
	}
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != 21 || !strings.HasPrefix(lines[0], "fleet/sub/a.yaml:1") || !strings.HasPrefix(lines[2], "fleet/sub/b.yaml:21") || lines[20] != "and 10 more errors" {
		t.Errorf("got %v", err)
	}
}

func TestALoaderSeesChangesAndSharesNothingWithCallers(t *testing.T) {
	loader := fleetrepo.NewLoader()
	for _, env := range []string{"prod", "prod", "dev", "prod"} {
		contents, err := loader.Load(folder(strings.Replace(cluster, "prod", env, 1)), "fleet", "fleet")
		if err != nil {
			t.Fatal(err)
		}
		if contents.Clusters[0].Labels["env"] != env || contents.Objects[0].Content.GetLabels()["env"] != env {
			t.Fatalf("got %+v, want env %s", contents.Clusters[0], env)
		}
		contents.Clusters[0].Labels["env"] = "changed"
		contents.Objects[0].Content.SetLabels(nil)
	}
}

func BenchmarkLoadOf1000Clusters(b *testing.B) {
	var clusters strings.Builder
	for i := range 1000 {
		clusters.WriteString(strings.Replace(cluster, "edge", fmt.Sprint("edge-", i), 1) + "---\n")
	}
	loader, commit := fleetrepo.NewLoader(), 0
	for name, load := range map[string]func() (*fleetrepo.Contents, error){
		"cold": func() (*fleetrepo.Contents, error) {
			return fleetrepo.Load(folder(clusters.String()), "fleet", "fleet")
		},
		"unchanged": func() (*fleetrepo.Contents, error) { return loader.Load(folder(clusters.String()), "fleet", "fleet") },
		"one changed": func() (*fleetrepo.Contents, error) {
			commit++
			return loader.Load(folder(strings.Replace(clusters.String(), "prod", fmt.Sprint("v", commit), 1)), "fleet", "fleet")
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := load(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
