package kustomize

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/reads"
)

var seeds = flag.Uint64("seeds", 60, "how many random kustomizations to build both whole and in parts")

type repository map[string]string

// build builds the folder app, and also returns the names that were read.
func (r repository) build(b *Builder) (objects []built.Object, read []string, err error) {
	source := fstest.MapFS{}
	for name := range r {
		source[name] = &fstest.MapFile{}
	}
	objects, err = b.Build(Request{Folder: "app", Kustomizations: []string{"app/kustomization.yaml"}}, func(names []string) []Entry {
		entries := make([]Entry, len(names))
		for i, name := range names {
			if text, isFile := r[name]; isFile {
				entries[i] = Entry{Kind: reads.File, Data: []byte(text)}
			} else if _, err := source.Stat(name); err == nil {
				entries[i].Kind = reads.Folder
			}
		}
		read = append(read, names...)
		return entries
	})
	return objects, read, err
}

func builderWith(objectsPerPart int) *Builder {
	b := NewBuilder(512 << 20)
	b.objectsPerPart = objectsPerPart
	return b
}

// compare fails unless b gives what the whole build gives. If b built in parts, its objects and their order must also
// be those of kustomize with nothing of Pennant around it.
func (r repository) compare(t *testing.T, b *Builder) (inParts bool, err error) {
	t.Helper()
	want, _, wantErr := r.build(builderWith(math.MaxInt))
	before := b.wholeBuilds
	got, gotRead, err := r.build(b)
	inParts = b.wholeBuilds == before
	// Of several ambiguous references, kustomize reports one at random.
	const ambiguous = "referral"
	if messageOf(err) != messageOf(wantErr) && (inParts || !strings.Contains(fmt.Sprint(wantErr), ambiguous) || err == nil) {
		t.Fatalf("the error is %v, want %v, from %s", err, wantErr, r)
	}
	if len(got) != len(want) {
		t.Fatalf("%d objects, want %d, from %s", len(got), len(want), r)
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("object %d is\n%s at %v, want\n%s at %v, from %s", i, got[i].JSON, got[i].Place, want[i].JSON, want[i].Place, r)
		}
	}
	if !inParts || err != nil {
		return inParts, err
	}
	files := &readLog{FileSystem: filesys.MakeFsInMemory(), names: map[string]bool{}}
	for name, text := range r {
		if err := files.WriteFile("/"+name, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	stock, err := runKustomize(files, "/app")
	if err != nil || stock.Size() != len(got) {
		t.Fatalf("kustomize does not build %d objects: %v, from %s", len(got), err, r)
	}
	for i, resource := range stock.Resources() {
		wantText, wantErr := resource.AsYAML()
		if text, err := yaml.JSONToYAML(got[i].JSON); err != nil || wantErr != nil || string(text) != string(wantText) {
			t.Fatalf("object %d is\n%s\nbut kustomize gives\n%s\nfrom %s", i, text, wantText, r)
		}
	}
	slices.Sort(gotRead)
	if read := slices.Sorted(maps.Keys(files.names)); !slices.Equal(slices.Compact(gotRead), read) {
		t.Fatalf("read %v, but kustomize reads %v", gotRead, read)
	}
	return true, nil
}

var address = regexp.MustCompile(`0x[0-9a-f]+`)

// messageOf leaves out the memory addresses that kustomize prints.
func messageOf(err error) string { return address.ReplaceAllString(fmt.Sprint(err), "") }

// readLog notes the names that kustomize tries to read, and its root.
type readLog struct {
	filesys.FileSystem
	names map[string]bool
}

func (l *readLog) ReadFile(name string) ([]byte, error) {
	l.names["app"], l.names[filepath.ToSlash(name)[1:]] = true, true
	return l.FileSystem.ReadFile(name)
}

func (r repository) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r)) {
		fmt.Fprintf(&text, "\n# %s\n%s", name, r[name])
	}
	return text.String()
}

// author writes random kustomizations. Its names are few, so that references resolve and objects collide.
type author struct {
	*rand.Rand
	repository
	// deployments and generated are what later patches and generators may name.
	deployments, generated []string
}

func (a *author) oneIn(n int) bool { return a.IntN(n) == 0 }

func (a *author) pick(from ...string) string { return from[a.IntN(len(from))] }

func (a *author) name() string {
	return fmt.Sprint(a.pick("", "", "", "", "p-"), "n", a.IntN(24), a.pick("", "", "", "", "", "-s"))
}

func (a *author) namespace() string { return a.pick("default", "one", "one-b", "two") }

func (a *author) object() string {
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1, "
	binding := "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME}, subjects: [{kind: ServiceAccount, name: NAME, namespace: SPACE}, {kind: ServiceAccount, name: default}]"
	text := a.pick(
		"{apiVersion: v1, kind: ConfigMap, META, data: {a: NAME, b: '${{ values.b }}'}}",
		"{apiVersion: v1, kind: Secret, META, stringData: {a: b}}",
		"{apiVersion: v1, kind: ServiceAccount, META}",
		"{apiVersion: v1, kind: Service, META, spec: {selector: {a: b}}}",
		"{apiVersion: apps/v1, kind: Deployment, META, spec: {template: {spec: {serviceAccountName: NAME, containers: [{name: c, image: '"+
			a.pick("web", "web", "web:${{ values.tag }}")+"', envFrom: [{configMapRef: {name: NAME}}, {secretRef: {name: NAME}}]}]}}}}",
		"{"+rbac+"kind: ClusterRole, META, rules: [{resourceNames: [NAME, NAME]}]}",
		"{"+rbac+"kind: "+a.pick("RoleBinding", "ClusterRoleBinding")+", META, "+binding+"}",
		a.pick(
			"{apiVersion: v1, kind: Namespace, META}",
			"{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, META, webhooks: [{clientConfig: {service: {name: NAME, namespace: SPACE}}}]}",
			"{apiVersion: networking.k8s.io/v1, kind: Ingress, META, spec: {tls: [{secretName: NAME}]}}",
			"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, META, spec: {scaleTargetRef: {kind: Deployment, name: NAME}}}",
			"{apiVersion: apiregistration.k8s.io/v1, kind: APIService, META, spec: {service: {name: NAME, namespace: SPACE}}}",
			"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, META, spec: {conversion: {webhook: {clientConfig: {service: {name: NAME, namespace: SPACE}}}}}}",
			"{apiVersion: v1, kind: Pod, META, spec: {serviceAccountName: &name NAME, imagePullSecrets: [{name: *name}]}}",
			"{apiVersion: example.com/"+a.pick("v1", "v2")+", kind: Gadget, META}",
			"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ServiceAccount, META}]}",
		),
	)
	name := a.name()
	metadata := "name: " + name
	if a.oneIn(3) {
		metadata += ", namespace: SPACE"
	} else if strings.Contains(text, "Deployment") {
		a.deployments = append(a.deployments, name)
	}
	if a.oneIn(20) {
		metadata += ", annotations: {config.kubernetes.io/local-config: 'true'}"
	}
	text = strings.Replace(text, "META", "metadata: {"+metadata+"}", 1)
	for strings.Contains(text, "NAME") || strings.Contains(text, "SPACE") {
		text = strings.Replace(strings.Replace(text, "NAME", a.name(), 1), "SPACE", a.namespace(), 1)
	}
	return text + "\n"
}

func (a *author) folder(dir string, bases ...string) {
	type fields = map[string]any
	k, resources := fields{}, bases
	for i := range 2 + a.IntN(5) {
		name := fmt.Sprint(i, ".yaml")
		a.repository[dir+"/"+name], resources = a.object(), append(resources, name)
		if a.oneIn(6) {
			a.repository[dir+"/"+name] += "---\n" + a.object()
		}
	}
	a.Shuffle(len(resources), reflect.Swapper(resources))
	k["resources"] = resources
	maybe := func(oneIn int, field string, value any) {
		if a.oneIn(oneIn) {
			k[field] = value
		}
	}
	maybe(3, "namespace", a.namespace())
	maybe(2, "namePrefix", a.pick("p-", "p-", "q-"))
	maybe(3, "nameSuffix", "-s")
	maybe(3, "labels", []fields{{"pairs": fields{"team": a.name()}, "includeSelectors": a.oneIn(2)}})
	maybe(8, "commonAnnotations", fields{"nginx.ingress.kubernetes.io/auth-secret": a.name()})
	maybe(4, "images", []fields{{"name": "web", "newTag": "2"}})
	maybe(3, "secretGenerator", []fields{{"name": a.name(), "literals": []string{"a=b"}}})
	if len(bases) > 0 && len(a.generated) > 0 {
		maybe(3, "configMapGenerator", []fields{{"name": a.pick(a.generated...), "behavior": a.pick("merge", "replace"), "literals": []string{"c=d"}}})
	} else if a.oneIn(2) {
		a.repository[dir+"/data.txt"], a.generated = a.name(), append(a.generated, a.name())
		k["configMapGenerator"] = []fields{{"name": a.generated[len(a.generated)-1], "files": []string{"data.txt"}}}
	}
	if len(a.deployments) > 0 {
		target := fields{"kind": "Deployment", "name": a.pick(a.deployments...)}
		patch := fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: %s}\n%s", a.pick(a.deployments...),
			a.pick("spec: {template: {spec: {volumes: [{name: v, configMap: {name: "+a.name()+"}}]}}}", "spec: {template: {spec: {serviceAccountName: "+a.name()+"}}}", "$patch: delete"))
		a.repository[dir+"/patch.yaml"] = patch
		maybe(4, "patches", []fields{{"path": "patch.yaml"}})
		maybe(4, "patches", []fields{{"patch": patch, "target": target}})
		maybe(30, "patches", []fields{{"patch": patch, "target": fields{"kind": "Deployment"}}})
		maybe(30, "patches", []fields{{"patch": "- {op: replace, path: /metadata/name, value: " + a.name() + "}", "target": target}})
		maybe(5, "replicas", []fields{{"name": a.pick(a.deployments...), "count": 3}})
	}
	maybe(40, "sortOptions", fields{"order": "fifo"})
	maybe(40, "buildMetadata", []string{"originAnnotations"})
	text, _ := json.Marshal(k) // It holds only strings, numbers, lists and maps.
	a.repository[dir+"/kustomization.yaml"] = string(text)
}

func (a *author) write() {
	if a.oneIn(4) {
		a.folder("app")
		return
	}
	a.folder("base")
	if a.oneIn(2) {
		a.folder("app", "../base")
		return
	}
	a.folder("app/left", "../../base")
	if a.oneIn(3) {
		a.folder("app/right", "../../base")
	} else {
		(&author{Rand: a.Rand, repository: a.repository}).folder("app/right")
	}
	a.folder("app", "left", "right")
}

func TestPartsEqualTheWholeBuild(t *testing.T) {
	var builds, inParts, failed int
	b := builderWith(1) // shared, so that a wrong hit of its cache would show
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			a := &author{Rand: rand.New(rand.NewPCG(seed, 0)), repository: repository{}}
			a.write()
			for range 2 {
				split, err := a.compare(t, b)
				builds++
				if err != nil {
					failed++
				} else if split {
					inParts++
				}
				a.repository[a.pick("app/0.yaml", "app/1.yaml", "base/0.yaml", "base/data.txt")] = a.object()
			}
		})
	}
	t.Logf("of %d builds, %d were in parts and %d failed", builds, inParts, failed)
	if builds > 100 && (inParts < builds/3 || failed == 0) {
		t.Error("too few builds were in parts, or none failed, so the test shows little")
	}
}

// Each case is one that random kustomizations rarely reach, in which objects that look unrelated affect each other.
func TestPartsKeepWhatCrossesObjects(t *testing.T) {
	object := func(kind, metadata string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {%s}}", kind, metadata)
	}
	const (
		binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: binding}, subjects: [{kind: ServiceAccount, name: account, namespace: two}]}"
		ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}}"
		pod     = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {serviceAccountName: %s}}"
	)
	long := strings.Repeat("x", maxName+1)
	for name, c := range map[string]struct {
		kustomization string
		objects       []string
	}{
		"an object written in a subject's namespace": {"namespace: two\nnamePrefix: p-", []string{binding, object("ServiceAccount", "name: account"), object("Secret", "name: other, namespace: two")}},
		"two Namespaces given one name":              {"namespace: two", []string{object("Namespace", "name: a"), object("Namespace", "name: b")}},
		"an annotation that is a reference":          {"namePrefix: p-\ncommonAnnotations: {nginx.ingress.kubernetes.io/auth-secret: auth}", []string{ingress, object("Secret", "name: auth")}},
		"a label written to any field":               {"namePrefix: p-\nlabels: [{pairs: {serviceAccountName: account}, fields: [{kind: Pod, path: spec}]}]", []string{fmt.Sprintf(pod, "other"), object("ServiceAccount", "name: account")}},
		"a name that a generator's hash gives":       {"configMapGenerator: [{name: a}]", []string{object("ConfigMap", "name: a-6ct58987ht")}},
		"a name with a comma":                        {"namePrefix: p-", []string{fmt.Sprintf(pod, "other"), object("ServiceAccount", "name: 'a,b'")}},
		"a long name":                                {"namePrefix: p-", []string{fmt.Sprintf(pod, long), object("ServiceAccount", "name: "+long)}},
		"a name that is a number":                    {"namePrefix: p-", []string{fmt.Sprintf(pod, "10"), object("ServiceAccount", "name: '10'")}},
		"an earlier name written by hand": {"", []string{fmt.Sprintf(pod, "old"), object("ServiceAccount", "name: new, annotations: {"+
			buildAnnotations+"/previousNames: old, "+buildAnnotations+"/previousNamespaces: default, "+buildAnnotations+"/previousKinds: ServiceAccount}")}},
	} {
		t.Run(name, func(t *testing.T) {
			for variant := range 4 { // A file's name decides its part.
				r := repository{"app/kustomization.yaml": c.kustomization + "\nresources:\n"}
				for i, text := range slices.Concat(c.objects, []string{object("ConfigMap", "name: x"), object("ConfigMap", "name: z")}) {
					file := fmt.Sprint((i+1)*(variant+1), ".yaml")
					r["app/"+file] = text
					r["app/kustomization.yaml"] += "- " + file + "\n"
				}
				_, _ = r.compare(t, builderWith(1))
			}
		})
	}
}

// The patch erases kustomize's record that the account was written in two, so there it counts as one that was moved.
func TestPartsKeepAnObjectThatReturnsToItsNamespaceWithTheOthersThere(t *testing.T) {
	for variant := range 4 { // A file's name decides its part.
		secret := fmt.Sprint(variant, ".yaml")
		r := repository{
			"base/kustomization.yaml": "{namespace: one, resources: [account.yaml]}",
			"base/account.yaml":       "{apiVersion: v1, kind: ServiceAccount, metadata: {name: account, namespace: two}}",
			"app/kustomization.yaml":  "{namespace: two, namePrefix: p-, patches: [{path: patch.yaml}], resources: [../base, binding.yaml, " + secret + "]}",
			"app/patch.yaml":          "{apiVersion: v1, kind: ServiceAccount, metadata: {name: account, namespace: one, annotations: null}}",
			"app/binding.yaml":        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: binding, namespace: two}, subjects: [{kind: ServiceAccount, name: account, namespace: two}]}",
			"app/" + secret:           "{apiVersion: v1, kind: Secret, metadata: {name: other, namespace: two}}",
		}
		if _, err := r.compare(t, builderWith(1)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAPartThatIsLargerThanTheCacheIsNotKept(t *testing.T) {
	r, b := repository{"app/kustomization.yaml": "resources:\n"}, NewBuilder(1<<20)
	b.objectsPerPart = 1
	for i, value := range []string{strings.Repeat("x", b.partsLimit), "a", "b", "c", "d", "e"} {
		r[fmt.Sprintf("app/%d.yaml", i)] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {a: %s}}", i, value)
		r["app/kustomization.yaml"] += fmt.Sprintf("- %d.yaml\n", i)
	}
	for range 2 {
		b.partsBuilt = 0
		if _, _, err := r.build(b); err != nil || b.wholeBuilds > 0 {
			t.Fatalf("%d whole builds: %v", b.wholeBuilds, err)
		}
	}
	if b.partsBuilt != 1 {
		t.Errorf("the second build ran kustomize %d times; want once, for the large part", b.partsBuilt)
	}
}

func TestOneChangeBuildsOnePart(t *testing.T) {
	r, b := repository{"app/kustomization.yaml": "namespace: app\nresources:\n"}, NewBuilder(512<<20)
	add := func(i int, value string) {
		r[fmt.Sprintf("app/%d.yaml", i)] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {a: %s}}", i, value)
	}
	for i := range 200 {
		add(i, "first")
		r["app/kustomization.yaml"] += fmt.Sprintf("- %d.yaml\n", i)
	}
	runs := func() int {
		before := b.partsBuilt
		if _, _, err := r.build(b); err != nil || b.wholeBuilds > 0 {
			t.Fatalf("%d whole builds: %v", b.wholeBuilds, err)
		}
		return b.partsBuilt - before
	}
	first := runs()
	add(7, "second")
	changed := runs()
	add(200, "first")
	r["app/kustomization.yaml"] = strings.Replace(r["app/kustomization.yaml"], "- ", "- 200.yaml\n- ", 1)
	if added := runs(); first != 9 || changed != 1 || added != 1 {
		t.Errorf("kustomize ran %d times at first, %d for a change and %d for a new object; want 8 parts and the sort, 1 and 1", first, changed, added)
	}
}

func TestRealManifestsInPartsEqualTheWholeBuild(t *testing.T) {
	root := os.Getenv("PENNANT_REAL_MANIFESTS")
	if root == "" {
		t.Skip("PENNANT_REAL_MANIFESTS is not set")
	}
	for _, folder := range []string{"podinfo/kustomize", "kube-prometheus"} {
		r, source := repository{"app/kustomization.yaml": "namePrefix: p-\nresources: [../base]"}, os.DirFS(filepath.Join(root, folder))
		err := fs.WalkDir(source, ".", func(name string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(name, ".yaml") {
				var data []byte
				data, err = fs.ReadFile(source, name)
				r["base/"+name] = string(data)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		b := builderWith(1)
		inParts, err := r.compare(t, b)
		t.Logf("%s: %d parts", folder, b.partsBuilt)
		// All of podinfo's objects have one name.
		if err != nil || inParts != (folder == "kube-prometheus") {
			t.Errorf("%s: built in parts is %t: %v", folder, inParts, err)
		}
	}
}
