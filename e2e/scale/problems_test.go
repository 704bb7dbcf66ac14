package scale

import (
	"context"
	"crypto"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	hubreplicas "pennant.dev/pennant/internal/hub/replicas"
	"pennant.dev/pennant/internal/kube/condition"
	"pennant.dev/pennant/internal/ops/hubkeys"
	"pennant.dev/pennant/internal/protocol/identity"
	"pennant.dev/pennant/internal/protocol/wire"
	"pennant.dev/pennant/internal/spoke/hubclient"
)

var (
	problemsClusters = flag.Int("problems-clusters", 1000, "the clusters for mirror: Problems")
	problemsObjects  = flag.Int("problems-objects", 200, "the objects on each of them, at most 10,000")
	problemsRate     = flag.Int("problems-rate", 2000, "the changes a second among all those objects")
	problemsFor      = flag.Duration("problems-for", 30*time.Second, "how long they go on changing")
)

const (
	storedProjections = "pennant.dev/projections"
	storedTallies     = "pennant.dev/projectiontallies"
	// One object in unhealthyEvery is Failed.
	unhealthyEvery = 1000
)

// reporter is an agent that only reports made-up Deployments, to the one Projection that it is given.
type reporter struct {
	token  identity.Token
	keys   *identity.AgentKeys
	hangUp func()
	wake   chan struct{}

	mu       sync.Mutex
	assigned *wire.Projection
	// steps counts each Deployment's changes.
	steps          []int
	failed, unsent sets.Set[int]
	// problem, if set, keeps the kind from being watched.
	problem string
	// listed is false until the kind's state has been sent.
	listed bool
}

func (r *reporter) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	signal(r.wake)
}

func (r *reporter) relist() {
	r.listed = false
	for i := range r.steps {
		r.unsent.Insert(i)
	}
}

// SetProjections implements hubclient.Projections, as do Resend and Next.
func (r *reporter) SetProjections(projections []*wire.Projection) {
	r.update(func() {
		before := r.assigned.GetVersion()
		if r.assigned = nil; len(projections) > 0 {
			r.assigned = projections[0]
		}
		if r.assigned.GetVersion() != before {
			r.relist()
		}
	})
}

func (r *reporter) Resend() { r.update(r.relist) }

func (r *reporter) Next(ctx context.Context) (*wire.ProjectionReport, error) {
	for ctx.Err() == nil {
		if report := r.take(); report != nil {
			return report, nil
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		}
	}
	return nil, ctx.Err()
}

func (r *reporter) take() *wire.ProjectionReport {
	const objectsPerReport = 200
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.assigned == nil || r.listed && (len(r.unsent) == 0 || r.problem != "") {
		return nil
	}
	report := &wire.ProjectionReport{Namespace: r.assigned.GetNamespace(), Name: r.assigned.GetName(), Version: r.assigned.GetVersion()}
	for r.problem == "" && len(r.unsent) > 0 && len(report.Changed) < objectsPerReport {
		i, _ := r.unsent.PopAny()
		health := v1alpha1.HealthHealthy
		if r.failed.Has(i) {
			health = v1alpha1.HealthFailed
		}
		report.Changed = append(report.Changed, &wire.ObjectState{
			Object: &wire.ObjectRef{ApiVersion: "apps/v1", Kind: "Deployment", Namespace: "web", Name: deploymentName(i)},
			Uid:    fmt.Sprintf("00000000-0000-0000-0000-%012d", i), Health: string(health), Message: "The Deployment is " + string(health),
			Status: deploymentStatus(r.steps[i]), Fields: fmt.Appendf(nil, `{"step":%d}`, r.steps[i]),
		})
	}
	if !r.listed && (len(r.unsent) == 0 || r.problem != "") {
		r.listed, report.Kinds = true, []*wire.KindState{{ApiVersion: "apps/v1", Kind: "Deployment", Problem: r.problem}}
	}
	return report
}

func (r *reporter) setProblem(problem string) { r.update(func() { r.problem = problem; r.relist() }) }

func (r *reporter) setFailed(object int, failed bool) {
	r.update(func() {
		if r.failed.Delete(object); failed {
			r.failed.Insert(object)
		}
		r.unsent.Insert(object)
	})
}

// countedFleet is a hub whose reporters have a Projection with mirror: Problems.
type countedFleet struct {
	*hub
	reporters  []*reporter
	objects    int
	projection *v1alpha1.Projection
	// changes is what the Projection's summary adds up to.
	changes int
}

// newCountedFleet returns once every object is counted. The Projection leaves out the one cluster that newFleet makes.
func newCountedFleet(t testing.TB, clusters, objects int, hubFlags ...string) *countedFleet {
	f := &countedFleet{hub: newFleet(t, 1, hubFlags...).hub, objects: objects}
	hubKeys, err := hubkeys.Read(t.Context(), f.config)
	check(t, err)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range clusters {
		r := &reporter{wake: make(chan struct{}, 1), steps: make([]int, objects), failed: sets.New[int](), unsent: sets.New[int](), hangUp: func() {}}
		r.token, _ = hubKeys.Invite(fmt.Sprintf("site-%04d", i), f.gateway, time.Now(), false)
		f.reporters = append(f.reporters, r)
		group.Go(func() error { return f.register(r, fmt.Sprint("region-", i%10)) })
	}
	check(t, group.Wait())
	failed := 0
	for n := 0; n < clusters*objects; n += unhealthyEvery {
		r, object := f.nth(n + failed%min(clusters, unhealthyEvery)) // on different clusters
		r.setFailed(object, true)
		failed++
	}
	connects := rate.NewLimiter(200, 50)
	for _, r := range f.reporters {
		check(t, connects.Wait(t.Context()))
		f.connectReporter(r, f.gateway)
	}
	f.projection = &v1alpha1.Projection{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.FleetNamespace, Name: "counted"},
		Spec: v1alpha1.ProjectionSpec{
			Clusters:   &v1alpha1.ClusterSelection{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"counted": "true"}}},
			MaxObjects: int32(objects),
			Resources: []v1alpha1.ProjectedResource{{
				APIVersion: "apps/v1", Kind: "Deployment", Mirror: v1alpha1.MirrorProblems,
				Readings: v1alpha1.Readings{Fields: map[string]string{"step": "object.status.observedGeneration"}},
			}},
			Summary: []v1alpha1.Summary{{Name: "steps", Op: v1alpha1.SummarySum, Value: "fields.step", GroupBy: "cluster.labels.region"}},
		},
	}
	check(t, f.api.Create(t.Context(), f.projection))
	f.awaitCounted(failed)
	f.awaitStored(statuses, failed)
	return f
}

// register creates a reporter's SpokeCluster, and pins its keys as a restore does.
func (f *countedFleet) register(r *reporter, region string) error {
	keys, err := identity.GenerateAgentKeys()
	if err != nil {
		return err
	}
	if r.keys, err = identity.ParseAgentKeys(keys); err != nil {
		return err
	}
	config, err := r.keys.ClientTLS(r.token)
	if err != nil {
		return err
	}
	public, err := identity.EncodePublicKey(config.Certificates[0].PrivateKey.(crypto.Signer).Public())
	if err != nil {
		return err
	}
	name := r.token.Cluster
	if err := f.api.Create(f.t.Context(), &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"counted": "true", "region": region}}}); err != nil {
		return err
	}
	return f.api.Create(f.t.Context(), &v1alpha1.SpokeIdentity{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.SpokeIdentitySpec{ClusterUID: name, PublicKey: public, EncryptionKey: r.keys.Encryption.Recipient().String()},
	})
}

func (f *countedFleet) connectReporter(r *reporter, gateway string) {
	r.hangUp()
	r.token.Gateway = gateway
	connection, err := hubclient.New(r.token, r.keys, r.token.Cluster)
	check(f.t, err)
	connection.ReportProperties(&wire.ClusterProperties{KubernetesVersion: "v1.34.3", Nodes: 3, AgentVersion: "dev"})
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer connection.Close()
		connection.Run(ctx, logr.Discard(), &agent{}, r)
	})
	r.hangUp = func() { cancel(); running.Wait() }
}

// nth numbers the objects, going round the clusters.
func (f *countedFleet) nth(n int) (_ *reporter, object int) {
	return f.reporters[n%len(f.reporters)], n / len(f.reporters) % f.objects
}

func (f *countedFleet) changeObject(r *reporter, object int) {
	r.update(func() { r.steps[object]++; r.unsent.Insert(object) })
	f.changes++
}

func summedChanges(p *v1alpha1.Projection) int {
	if len(p.Status.Summary) != 1 || p.Status.Summary[0].Value == nil {
		return -1
	}
	return int(*p.Status.Summary[0].Value)
}

func (f *countedFleet) awaitProjection(what string, done func(*v1alpha1.Projection) bool) {
	f.t.Helper()
	watchUntil(f.hub, what, &v1alpha1.ProjectionList{}, func(p *v1alpha1.Projection) bool {
		f.projection = p
		return p.Status.ObservedGeneration == p.Generation && done(p)
	})
}

// awaitCounted waits until the Projection is Ready, and has every object and every change.
func (f *countedFleet) awaitCounted(failed int) {
	f.t.Helper()
	total := int32(len(f.reporters) * f.objects)
	f.awaitProjection("every object to be counted", func(p *v1alpha1.Projection) bool {
		state, _ := condition.Read(p.Status.Conditions, p.Generation)
		return state.Phase == condition.Ready && summedChanges(p) == f.changes &&
			p.Status.Objects == v1alpha1.ObjectCounts{Total: total, Healthy: total - int32(failed), Failed: int32(failed)}
	})
}

func (f *countedFleet) awaitStored(resource string, want int) {
	f.t.Helper()
	f.await(fmt.Sprint(want, " ", resource), func(context.Context) error {
		if got := f.stored(resource+"/", etcdRange{CountOnly: true}).Count; got != want {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

// follow passes each later version of the Projection to see. catchUp returns once it has passed the last that was awaited.
func (f *countedFleet) follow(see func(*v1alpha1.Projection)) (catchUp func()) {
	seen := f.projection.ResourceVersion
	events, err := f.api.Watch(f.t.Context(), &v1alpha1.ProjectionList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: seen}})
	check(f.t, err)
	var mu sync.Mutex
	versions := sets.New(seen)
	var following sync.WaitGroup
	following.Go(func() {
		for event := range events.ResultChan() {
			if p, ok := event.Object.(*v1alpha1.Projection); ok {
				see(p)
				mu.Lock()
				versions.Insert(p.ResourceVersion)
				mu.Unlock()
			}
		}
	})
	stop := func() { events.Stop(); following.Wait() }
	f.t.Cleanup(stop)
	return func() {
		defer stop()
		f.await("the watch to catch up", func(context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			if !versions.Has(f.projection.ResourceVersion) {
				return fmt.Errorf("it has not seen the version %s", f.projection.ResourceVersion)
			}
			return nil
		})
	}
}

// BenchmarkProblems prints its own table; run it with -benchtime 1x.
func BenchmarkProblems(b *testing.B) {
	fmt.Print("\n", table(row{"Work", "Reached", "Against", "Ratio", "Target", "Verdict"}, measureProblems(b)), "\n")
}

// measureProblems changes the objects of a Projection with mirror: Problems at an even rate, on a fleet of its own, and
// returns the rows for the table of targets. One change in a thousand also fails one object and mends another.
func measureProblems(b *testing.B) []row {
	clusters, objects := *problemsClusters, *problemsObjects
	if clusters < 1 || clusters > 10_000 || objects < 1 || objects > 10_000 || *problemsRate < 1 || *problemsFor < time.Second {
		b.Fatal("-problems-clusters and -problems-objects must be from 1 to 10,000, -problems-rate at least 1, and -problems-for at least 1s")
	}
	f := newCountedFleet(b, clusters, objects)
	type located struct {
		*reporter
		object int
	}
	var failing []located
	for _, r := range f.reporters {
		for _, object := range sets.List(r.failed) {
			failing = append(failing, located{r, object})
		}
	}

	type sighting struct {
		at      time.Time
		changes int
	}
	var (
		sightings []sighting
		changedAt []time.Time
		changing  time.Duration
	)
	catchUp := f.follow(func(p *v1alpha1.Projection) { sightings = append(sightings, sighting{time.Now(), summedChanges(p)}) })
	c := f.measure(fmt.Sprintf("problems-%dx%d", clusters, objects), func() {
		began, ticks := time.Now(), time.Tick(10*time.Millisecond)
		for ; changing < *problemsFor; changing = time.Since(began) {
			<-ticks
			for due := int(time.Since(began).Seconds() * float64(*problemsRate)); f.changes < due; {
				r, object := f.nth(f.changes)
				if next := (located{r, object}); f.changes%unhealthyEvery == unhealthyEvery/2 && !slices.Contains(failing, next) {
					failing[0].setFailed(failing[0].object, false)
					r.setFailed(object, true)
					failing = append(failing[1:], next)
				}
				changedAt = append(changedAt, time.Now())
				f.changeObject(r, object)
			}
		}
		f.awaitCounted(len(failing))
	})
	catchUp()

	// The lag of a version of the Projection is the age of the oldest change that the one before it lacked.
	var lags []time.Duration
	counted := 0
	for _, seen := range sightings {
		if counted < len(changedAt) {
			lags = append(lags, seen.at.Sub(changedAt[counted]))
		}
		counted = max(seen.changes, 0)
	}
	slices.Sort(lags)
	longest, perSecond := lags[len(lags)-1], func(n float64) float64 { return n / changing.Seconds() }
	work := fmt.Sprintf("`mirror: Problems`, %s clusters × %s objects, %s changes a second: ", count(clusters), count(objects), count(int(perSecond(float64(f.changes))+0.5)))
	writes := perSecond(c.requests)
	return []row{
		{work + "hub writes a second", fmt.Sprintf("%.1f", writes), size(perSecond(c.bytes)) + " a second into etcd", "", "< 20", verdict(writes < 20)},
		{work + "longest lag of the counts", seconds(longest), "median " + seconds(lags[len(lags)/2]), "", "≤ 5 s", verdict(longest <= 5*time.Second)},
		{work + "hub's CPU and peak RSS", fmt.Sprintf("%.2f cores, %s", perSecond(c.cpu.Seconds()), size(c.rss)), "", "", "", ""},
	}
}

// TestProblemsCountsEveryObjectAndWritesOnlyWhatIsWrong has steps that share one fleet.
func TestProblemsCountsEveryObjectAndWritesOnlyWhatIsWrong(t *testing.T) {
	const clusters, objects, total = 4, 10, 40
	f := newCountedFleet(t, clusters, objects, "--offline-after=10m") // so that no cluster goes offline on a slow machine
	mover, lost, unwatched := f.reporters[1], f.reporters[2], f.reporters[3]
	neverLost := func(p *v1alpha1.Projection) {
		if p.Status.Objects.Total != total {
			t.Errorf("the Projection has counted %+v", p.Status.Objects)
		}
	}
	catchUp := f.follow(func(p *v1alpha1.Projection) {
		neverLost(p)
		if state, _ := condition.Read(p.Status.Conditions, p.Generation); state.Phase != condition.Ready || p.Status.Objects.Unknown > 0 || p.Status.Summary[0].Partial {
			t.Errorf("the Projection has dipped to %+v", p.Status)
		}
	})

	before, began := f.ledger(), time.Now()
	for n := range 1000 {
		f.changeObject(f.nth(1 + n%(total-1))) // The first object is Failed.
	}
	f.awaitCounted(1)
	written := f.ledger().since(before)
	if most := 1 + int(time.Since(began).Seconds()); written.to(statuses) > 0 || written.to(storedTallies) > most || written.to(storedProjections) > most {
		t.Errorf("1,000 changes to Healthy objects wrote %v; want the tally and the Projection, at most %d times each", written, most)
	}

	// The one change shows that the new process has read the reports.
	before = f.ledger()
	f.program.Kill()
	for _, r := range f.reporters {
		r.hangUp()
		r.SetProjections(nil)
	}
	f.start()
	for _, r := range f.reporters {
		f.connectReporter(r, f.gateway)
	}
	f.awaitReports()
	f.changeObject(mover, 0)
	f.awaitCounted(1)
	if written := f.ledger().since(before); written.to(statuses) > 0 || written.to(storedTallies) != 1 || written.to(storedProjections) != 1 {
		t.Errorf("a restart and one change wrote %v; want the tally and the Projection, once each", written)
	}

	// An object fails while its cluster is on a second replica, and is mended once that has moved back.
	gateway, health := f.freeAddress(), f.freeAddress()
	second := f.startReplica(1, "--gateway-listen="+gateway, "--health-listen="+health, "--webhook-listen="+f.freeAddress())
	f.awaitHealthy(health)
	f.connectReporter(mover, gateway)
	f.connectReporter(lost, gateway)
	mover.setFailed(0, true)
	f.changeObject(lost, 0)
	f.awaitCounted(2)
	f.awaitStored(statuses, 2)
	f.awaitStored(storedTallies, 2)
	f.connectReporter(mover, f.gateway)
	mover.setFailed(0, false)
	f.awaitCounted(1)
	f.awaitStored(statuses, 1)
	catchUp()

	// Both replicas die, and one comes back. One cluster does not, and another can no longer watch the kind.
	catchUp = f.follow(neverLost)
	second.Kill()
	f.program.Kill()
	for _, r := range f.reporters {
		r.hangUp()
	}
	unwatched.setProblem("Forbidden")
	check(t, f.api.DeleteAllOf(t.Context(), &coordinationv1.Lease{}, client.InNamespace(v1alpha1.HubNamespace), client.HasLabels{hubreplicas.Label})) // or they would last 10m
	f.flags = []string{"--offline-after=3s"}
	f.start()
	for _, r := range []*reporter{f.reporters[0], mover, unwatched} {
		f.connectReporter(r, f.gateway)
	}
	awaitUnknown := func(total, unknown int32) {
		t.Helper()
		f.awaitProjection(fmt.Sprint(unknown, " Unknown objects"), func(p *v1alpha1.Projection) bool {
			return p.Status.Objects == v1alpha1.ObjectCounts{Total: total, Healthy: total - unknown - 1, Failed: 1, Unknown: unknown} &&
				p.Status.Summary[0].Unknown == unknown && p.Status.Summary[0].Partial == (unknown > 0)
		})
	}
	awaitUnknown(total, 2*objects)
	f.awaitStored(storedTallies, 1)
	f.awaitStored(statuses, 1)
	unwatched.setProblem("")
	awaitUnknown(total, objects)
	catchUp()

	for _, step := range []struct {
		mirror   v1alpha1.Mirror
		statuses int
	}{{v1alpha1.MirrorStatus, total - objects}, {v1alpha1.MirrorProblems, 1}} {
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/resources/0/mirror","value":%q}]`, step.mirror)
		check(t, f.api.Patch(t.Context(), f.projection, client.RawPatch(types.JSONPatchType, patch)))
		f.awaitStored(statuses, step.statuses)
		awaitUnknown(total, objects)
	}

	check(t, f.api.Delete(t.Context(), &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: lost.token.Cluster}}))
	awaitUnknown(total-objects, 0)
	check(t, f.api.Delete(t.Context(), f.projection))
	f.awaitStored(storedTallies, 0)
}

// awaitReports waits until every reporter has handed its whole list to its connection.
func (f *countedFleet) awaitReports() {
	f.await("the reports", func(context.Context) (err error) {
		for _, r := range f.reporters {
			r.update(func() {
				if !r.listed {
					err = fmt.Errorf("%s has not reported", r.token.Cluster)
				}
			})
		}
		return err
	})
}
