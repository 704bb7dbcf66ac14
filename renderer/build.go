package renderer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/expr"
	"pennant.dev/pennant/renderer/internal/built"
	"pennant.dev/pennant/renderer/internal/kustomize"
	"pennant.dev/pennant/renderer/internal/plain"
	"pennant.dev/pennant/renderer/internal/reads"
	"pennant.dev/pennant/renderer/internal/substitute"
	"pennant.dev/pennant/renderer/internal/variables"
)

// Template is the input of one build.
type Template struct {
	// Path is a folder of the source, with a kustomization, a chart or plain manifests.
	Path string
	// ExtraPaths are folders with a kustomization or plain manifests, whose objects follow those of Path or the chart.
	ExtraPaths []string
	// Components are folders of kustomize components. They are applied before the Patches.
	Components []string
	// Substitution, unless nil, replaces ${NAME} in the objects, after kustomize. In what a chart renders it does not,
	// but in its values files and the Patches. Release.Values are left to SubstituteValues.
	Substitution Substitution
	// Release is set for a chart, and only for one.
	Release *Release
	// Decryption is nil if encrypted files are to be refused.
	Decryption *Decryption
	// Patches are applied in order. Expressions in them are evaluated by Render.
	Patches []Patch
	// DefaultNamespace is given to objects that name none and are known to be namespaced.
	DefaultNamespace string
	// NamespacePerCluster has Render set the default namespace, from Variables.DefaultNamespace. Charts cannot use it.
	NamespacePerCluster bool
	// Conventions names the tool whose annotations are translated. Protective ones always are.
	Conventions v1alpha1.Conventions
	// Literal takes ${{ }} for text, as other tools do.
	Literal bool
}

// Patch is an inline kustomize patch.
type Patch struct {
	v1alpha1.Patch
	// Origin names the patch in errors.
	Origin string
}

// Variables are what one cluster's expressions read. The maps hold JSON values.
type Variables struct {
	ClusterName   string
	ClusterLabels map[string]string
	ClusterValues map[string]any
	// ClusterProperties is nil if they are unknown. Reading them is then an error.
	ClusterProperties map[string]any
	Values            map[string]any
	// SecretValues makes the objects that Render returns sensitive, and withholds the errors that could quote Values.
	SecretValues bool
	// DefaultNamespace is the template's default namespace on this cluster.
	DefaultNamespace string
}

// Build is a built template. It is safe for concurrent use.
type Build struct {
	shared *ObjectSet
	set    *substitute.Set
	size   int
	files  FilesVersion

	warnings, variableWarnings []string
	unset                      string
	// secretExpressions is true if a decrypted file holds an expression. Errors quote expressions, so they must be
	// hidden.
	secretExpressions bool

	// hidesText is true if the objects have been through variables.Hide.
	hidesText bool
	// readsSecret is true if Helm or kustomize was given a value of a Secret.
	readsSecret bool

	// With a Substitution, sources are the objects before it, withVariables indexes those that it may change, and
	// variableNames is what they read. serial stands for the build in the cache's keys.
	sources       []built.Object
	withVariables []int
	variableNames []string
	serial        uint64
	// values is all that the cache holds for SubstituteValues.
	values SubstitutedValues

	// The remaining fields are for charts. usesSeed is true if the chart calls a random or time function. objects then
	// holds what it renders without a seed, to find the objects that hold such values.
	isChart, usesSeed bool
	kubeVersions      string
	objects           []built.Object
}

// Warnings lists the ways in which the objects may not do what their author expects. Callers must not change it.
func (b *Build) Warnings() []string { return b.warnings }

// FilesVersion identifies some paths of a source, with what they hold.
type FilesVersion [32]byte

// Files identifies the files and folders that the build read, and the charts that it downloaded.
func (b *Build) Files() FilesVersion { return b.files }

// Unset says where a variable with neither a value nor a default was first left empty, or is "". It quotes nothing secret.
func (b *Build) Unset() string { return b.unset }

// Shared returns the objects that are the same on every cluster.
func (b *Build) Shared() *ObjectSet { return b.shared }

// Positions returns the index in build order of each object that Render returns.
// Callers must not change it.
func (b *Build) Positions() []int { return b.set.Positions }

// Render evaluates the expressions for one cluster, and returns the objects that have any. Shared returns the others.
func (b *Build) Render(variables Variables) ([]Object, error) {
	if len(b.set.Positions) == 0 {
		return nil, nil
	}
	if variables.Values == nil {
		variables.Values = map[string]any{}
	}
	scope := expr.NewScope(expr.Cluster{
		Name: variables.ClusterName, Labels: variables.ClusterLabels, Values: variables.ClusterValues, Properties: variables.ClusterProperties,
	}, variables.Values)
	own, err := b.set.Render(scope, variables.DefaultNamespace)
	if err != nil && (b.secretExpressions || variables.SecretValues) {
		return nil, hideMessage(err, nil)
	} else if err != nil {
		return nil, err
	}
	for i := range own {
		own[i].Sensitive = own[i].Sensitive || variables.SecretValues
	}
	return b.export(own), nil
}

// build builds a template without the cache. When a chart is built with a seed, unseeded is its build without one.
func (r *Renderer) build(ctx context.Context, source *reads.Recorder, template Template, unseeded *Build) (*Build, error) {
	decrypter := &decrypter{decryption: template.Decryption, decrypt: r.decrypt, forChart: template.Release != nil}
	source.Open = decrypter.open
	build := &Build{isChart: template.Release != nil, hidesText: template.Release != nil, serial: r.serial.Add(1)}
	objects, err := r.readObjects(ctx, source, template, decrypter, build)
	if err == nil {
		objects, err = build.translate(objects, template.Conventions)
	}
	for i := 0; template.Literal && i < len(objects); i++ {
		objects[i].JSON, build.hidesText = []byte(variables.Hide(string(objects[i].JSON))), true
	}
	if err == nil {
		if unseeded != nil {
			markGenerated(objects, unseeded.objects)
		} else if build.usesSeed {
			build.objects = objects
		}
		if template.Substitution != nil {
			build.findVariables(objects)
		}
		err = r.compile(build, objects, template)
	}
	if err != nil && build.readsSecret {
		err = hideMessage(err, source)
	}
	switch {
	case decrypter.err != nil:
		return nil, decrypter.err
	case err != nil && (decrypter.decrypted || unseeded != nil):
		return nil, hideMessage(err, source)
	case err != nil && build.isChart && len(decrypter.withoutKey) > 0 && !errors.Is(err, ErrTransient):
		return nil, undeterminedError{fmt.Errorf("with stand-ins for its encrypted values, the chart fails: %w", err)}
	case err != nil:
		return nil, err
	}
	build.warnings, build.secretExpressions = append(build.warnings, decrypter.warnings()...), decrypter.holdsExpressions || build.readsSecret
	build.warnOfOtherTools(source, template, objects)
	return build, nil
}

// readObjects reads the manifests or renders the chart, and then runs kustomize if there is a kustomization or a patch.
func (r *Renderer) readObjects(ctx context.Context, source *reads.Recorder, template Template, decrypter *decrypter, build *Build) (_ []built.Object, err error) {
	var contents plain.Contents
	request := kustomize.Request{Folder: template.Path, Components: template.Components, NameHooks: template.Conventions == v1alpha1.ConventionsArgoCD}
	if !build.isChart {
		contents, err = r.plain.Read(source, template.Path, request.NameHooks)
	} else if contents.Objects, err = r.renderChart(ctx, source, &template, build); err == nil {
		err = decrypter.annotateWithDigest(contents.Objects)
		request.Folder = cmp.Or(template.Path, "the chart")
	}
	if err != nil {
		return nil, err
	}
	for _, folder := range template.ExtraPaths {
		extra, err := r.plain.Read(source, folder, request.NameHooks)
		if err != nil {
			return nil, err
		}
		contents.Objects, contents.Kustomizations = slices.Concat(contents.Objects, extra.Objects), append(contents.Kustomizations, extra.Kustomizations...)
		if _, err := built.Size(contents.Objects); err != nil {
			return nil, err
		}
	}
	objects := contents.Objects
	kustomizes := len(contents.Kustomizations)+len(template.Components) > 0 || (len(objects) > 0 && len(template.Patches) > 0)
	if kustomizes {
		request.Kustomizations, request.Objects = contents.Kustomizations, objects
		for _, patch := range template.Patches {
			request.Patches = append(request.Patches, kustomize.Patch{Origin: patch.Origin, Text: patch.Patch.Patch, Target: selector(patch.Target)})
		}
		if objects, err = r.workers.Build(ctx, request, source); err != nil {
			return nil, err
		}
	}
	for i := range objects {
		objects[i].Sensitive = objects[i].Sensitive || build.readsSecret
	}
	return objects, decrypter.markSensitive(objects, kustomizes || build.isChart)
}

func (r *Renderer) compile(b *Build, objects []built.Object, template Template) error {
	size, err := built.Size(objects)
	if err != nil {
		return err
	}
	b.set, err = substitute.Compile(objects, substitute.Namespace{Name: template.DefaultNamespace, PerCluster: template.NamespacePerCluster})
	if err != nil {
		return err
	}
	shared := b.export(b.set.Shared)
	b.set.Shared = nil                             // The exported copy serves from here on.
	if b.isChart || template.Substitution != nil { // Each cluster may have a build of its own.
		for i := range objects {
			objects[i].JSON = r.sameText(objects[i].JSON)
		}
		for i := range shared {
			shared[i].JSON = r.sameText(shared[i].JSON)
		}
	}
	b.shared, b.size = newObjectSet(shared), 2*size+512*len(objects)
	return nil
}

// sameText returns an equal text that another build holds, if there is one. Most objects are alike on all clusters.
func (r *Renderer) sameText(text []byte) []byte {
	key := sha256.Sum256(text)
	if known, found := r.texts.Get(key); found {
		return known
	}
	r.texts.Add(key, text, len(text))
	return text
}

func selector(target *v1alpha1.PatchTarget) *types.Selector {
	if target == nil {
		return nil
	}
	return &types.Selector{
		ResId:         resid.ResId{Gvk: resid.Gvk{Group: target.Group, Version: target.Version, Kind: target.Kind}, Namespace: target.Namespace, Name: target.Name},
		LabelSelector: target.LabelSelector, AnnotationSelector: target.AnnotationSelector,
	}
}

// export converts objects to the public type, and restores the text that was hidden from expressions and variables.
func (b *Build) export(objects []substitute.Object) []Object {
	exported := make([]Object, len(objects))
	for i, object := range objects {
		if b.hidesText {
			object.JSON, object.Name = variables.Unhide(object.JSON), string(variables.Unhide([]byte(object.Name)))
		}
		exported[i] = Object{
			APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, JSON: object.JSON,
			// Only the kind is checked: a Secret with a mistyped apiVersion must be protected too.
			Sensitive: object.Sensitive || object.Kind == "Secret",
		}
	}
	return exported
}
