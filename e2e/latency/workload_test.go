package latency

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const firstValue = "first"

// app is ConfigMaps of 1 KB, one to a file, in a namespace of the app's name.
type app struct {
	name      string
	objects   int
	kustomize bool
}

// ownedBy gives each contestant a namespace of its own for the same work.
func (a app) ownedBy(who contestant) app {
	a.name += "-" + strings.ToLower(string(who))
	return a
}

func (a app) path() string { return "apps/" + a.name }

func (a app) configMap(i int, value string) *corev1.ConfigMap {
	// Digests, as a run of one letter would compress to nothing in git and in a bundle.
	var padding strings.Builder
	for line := range 16 {
		fmt.Fprintf(&padding, "%x", sha256.Sum256(fmt.Append(nil, a.name, i, line)))
	}
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: fmt.Sprint("config-", i)},
		Data:       map[string]string{"value": value, "padding": padding.String()},
	}
}

func (a app) change(i int, value string) files {
	config := a.configMap(i, value)
	return files{a.path() + "/" + config.Name + ".yaml": fmt.Sprintf(
		"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: %s\ndata:\n  value: %q\n  padding: %q\n",
		config.Name, config.Namespace, value, config.Data["padding"])}
}

func (a app) files() files {
	all := files{}
	kustomization := fmt.Sprintf("namespace: %s\nlabels: [{pairs: {team: bench}}]\nresources:\n", a.name)
	for i := range a.objects {
		maps.Copy(all, a.change(i, firstValue))
		kustomization += fmt.Sprintf("- config-%d.yaml\n", i)
	}
	if a.kustomize {
		all[a.path()+"/kustomization.yaml"] = kustomization
	}
	return all
}

// seed is the app before its first apply: one other ConfigMap, as neither Pennant
// nor Flux takes a folder that does not exist.
func (a app) seed() files {
	return files{a.path() + "/seed.yaml": fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: seed, namespace: %s}}\n", a.name)}
}

func (a app) inPlaceOfSeed() files {
	all := a.files()
	all[a.path()+"/seed.yaml"] = ""
	return all
}

func hasValue(value string) func(watch.Event) bool {
	return func(event watch.Event) bool {
		config, ok := event.Object.(*corev1.ConfigMap)
		return ok && config.Data["value"] == value
	}
}

// allArrived is true of the event that completes an app.
func (a app) allArrived() func(watch.Event) bool {
	arrived := 0
	return func(event watch.Event) bool {
		if event.Type == watch.Added && hasValue(firstValue)(event) {
			arrived++
		}
		return arrived == a.objects
	}
}
