package hubclient_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/protocol/identity"
	"pennant.dev/pennant/internal/protocol/wire"
)

// expectReport checks the next message on a stream, written as its sorted parts.
func expectReport(t *testing.T, s deliverStream, want string) {
	t.Helper()
	message := receive(t, want, s.received)
	var parts []string
	for _, report := range message.GetBundles() {
		parts = append(parts, report.GetPlacement()+"="+report.GetMessage())
	}
	if message.GetProperties() != nil {
		parts = append(parts, fmt.Sprint("nodes=", message.GetProperties().GetNodes()))
	}
	if message.GetRepairs() > 0 {
		parts = append(parts, fmt.Sprint("repairs=", message.GetRepairs()))
	}
	slices.Sort(parts)
	if got := strings.Join(parts, " "); got != want {
		t.Fatalf("the agent sent %q, want %q", got, want)
	}
}

func TestOnlyTheLatestReportsAreSentAndOnlyForPlacementsThatTheHubSent(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a := h.newAgent()
	for i := range int32(3) {
		a.report("web", fmt.Sprint(i))
		a.report("db", fmt.Sprint(i))
		a.ReportProperties(&wire.ClusterProperties{Nodes: i})
		a.ReportRepair()
	}
	a.start(t)
	s := h.admit()
	expectReport(t, s, "nodes=2 repairs=3")
	h.send(s, 0, "web")
	expectReport(t, s, "web=2")
	h.send(s, 0, "web", "db")
	expectReport(t, s, "db=2")

	h.send(s, 0, "web")
	for range 3 {
		receive(t, "the desired state", a.desired)
	}
	a.report("db", "no longer desired")
	a.report("web", "3")
	expectReport(t, s, "web=3")
}

func TestEveryReportButNoRepairIsSentAgainOnANewStream(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a, connected := h.newAgent(), make(chan bool, 8)
	a.OnConnection = func(up bool) { connected <- up }
	a.report("web", "ready")
	a.ReportProperties(&wire.ClusterProperties{Nodes: 5})
	a.ReportRepair()
	a.start(t)
	s := h.admit()
	expectReport(t, s, "nodes=5 repairs=1")
	h.send(s, 0, "web")
	expectReport(t, s, "web=ready")

	s.end(codes.Unavailable)
	s = h.nextStream() // It does not enrol again, which would wait for an answer.
	expectReport(t, s, "nodes=5")
	h.send(s, 0, "web")
	expectReport(t, s, "web=ready")
	for i, want := range []bool{true, false, true} {
		if receive(t, "OnConnection", connected) != want {
			t.Errorf("call %d of OnConnection is not %v", i, want)
		}
	}
}

func TestManyReportsAreSplitIntoMessages(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a := h.newAgent()
	var want, got []string
	for i := range 300 {
		want = append(want, fmt.Sprintf("p%03d", i))
		a.report(want[i], strings.Repeat("x", i/200*40_000)) // A long list of leftovers is this large.
	}
	a.start(t)
	s := h.admit()
	h.send(s, 0, want...)
	for len(got) < len(want) {
		message := receive(t, "more reports", s.received)
		reports := message.GetBundles()
		if len(reports) > 128 || proto.Size(message) > wire.MaxReportBytes {
			t.Fatalf("one message has %d reports in %d bytes", len(reports), proto.Size(message))
		}
		for _, report := range reports {
			got = append(got, report.GetPlacement())
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("reports came for %q", got)
	}
}

func TestProjectionsAreResentOnEachStreamOnceTheHubHasAssignedThem(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a := h.newAgent()
	a.start(t)
	receive(t, "an enrolment", h.enrols).answer(&wire.EnrollResponse{})
	for _, name := range []string{"first", "second"} {
		s := receive(t, "a Project stream", h.projects)
		a.projectionReports <- &wire.ProjectionReport{Name: name}
		expectCalls := func(want ...string) {
			t.Helper()
			if err := s.Send(&wire.ProjectionSet{}); err != nil {
				t.Fatal(err)
			}
			for _, method := range want {
				if got := receive(t, method, a.projectionCalls); got != method {
					t.Fatalf("on the %s stream, %s was called in place of %s", name, got, method)
				}
			}
		}
		expectCalls("SetProjections", "Resend", "Next")
		if got := receive(t, "a report", s.received).GetName(); got != name {
			t.Fatalf("the %s stream got the report %q", name, got)
		}
		expectCalls("SetProjections")
		s.end(codes.Unavailable)
	}
}

func TestARefusedAgentKeepsTryingAndEnrolsAgainOnlyIfItIsUnknown(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a := h.newAgent()
	a.start(t)
	receive(t, "an enrolment", h.enrols).refuse(codes.PermissionDenied)
	second := receive(t, "another enrolment", h.enrols)
	select {
	case <-a.Enrolled():
		t.Fatal("a refused agent counts as enrolled")
	case <-h.delivers:
		t.Fatal("a refused agent opened a stream")
	default:
	}
	header, _ := metadata.FromIncomingContext(second.ctx)
	if second.request.GetTokenSecret() != h.token.Secret || !slices.Equal(header.Get(wire.ClusterUIDHeader), []string{clusterUID}) {
		t.Errorf("the enrolment lacks the token's secret or the cluster's UID; its header is %v", header)
	}
	second.answer(&wire.EnrollResponse{})
	receive(t, "Enrolled", a.Enrolled())

	h.nextStream().end(codes.FailedPrecondition)
	h.nextStream().end(codes.Unauthenticated)
	h.send(h.admit(), 0, "web")
	receive(t, "the desired state", a.desired)
}

func TestAHubWithOtherKeysNeverSeesTheToken(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.token.CA = string(must(identity.ParseHubKeys(must(identity.GenerateHubKeys()))).CA())
	a := h.newAgent()
	result := make(chan error, 1)
	go func() { result <- a.Enroll(t.Context()) }()
	select {
	case <-h.enrols:
		t.Fatal("the token was sent")
	case err := <-result:
		if status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "x509") {
			t.Errorf("got %v, want a certificate error", err)
		}
	}
}

func rotate(keyData map[string][]byte) *identity.HubKeys {
	return must(identity.ParseHubKeys(must(identity.RotateHubKeys(keyData, identity.Rotate{SigningKey: true}))))
}

func TestBundlesUnderNewKeysAreLeftForTheNextClient(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a, followed, rotated := h.newAgent(), make(chan identity.Token, 8), rotate(h.keyData)
	storing := make(chan error, 2)
	storing <- errors.New("the Secret cannot be written")
	storing <- nil
	a.OnRotation = func(_ context.Context, token identity.Token) error { followed <- token; return <-storing }
	a.start(t)

	h.send(h.admit(), 1, "web")
	receive(t, "a request for the rotations", h.rotation).refuse(codes.Internal)
	for range cap(storing) {
		h.send(h.nextStream(), 1, "web")
		request := receive(t, "a request for the rotations", h.rotation)
		request.answer(&wire.RotationsResponse{Rotations: rotated.Rotations[request.request.GetAfter():]})
		if token := receive(t, "OnRotation", followed); token.Generation != 1 || !slices.Equal(token.SigningKeys, []string{rotated.PublicKey()}) {
			t.Fatalf("the token is at generation %d, and trusts %q", token.Generation, token.SigningKeys)
		}
	}
	h.nextStream() // The last stream has ended, so it can deliver nothing more.
	if len(a.desired) > 0 {
		t.Error("bundles were passed to an agent that does not trust their key yet")
	}
}

func TestARotationThatTheTrustedKeyDidNotSignIsRefused(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a := h.newAgent()
	a.OnRotation = func(context.Context, identity.Token) error {
		t.Error("another hub's keys were followed")
		return nil
	}
	a.start(t)
	s := h.admit()
	h.send(s, 1, "web")
	receive(t, "a request for the rotations", h.rotation).answer(&wire.RotationsResponse{Rotations: rotate(must(identity.GenerateHubKeys())).Rotations})
	// The agent stays connected, to tell the hub that it refuses the bundle.
	receive(t, "the desired state", a.desired)
	a.report("web", "refused")
	expectReport(t, s, "web=refused")
}

func TestFetchLayerJoinsChunksAndStopsPastTheSignedSize(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.layer = func(digest string, send func([]byte) error) error {
		switch digest {
		case "missing":
			return status.Error(codes.NotFound, "no such layer")
		case "refused":
			return status.Error(codes.PermissionDenied, "not this cluster's layer")
		}
		for _, chunk := range []string{"ab", "cd", "ef"} {
			if err := send([]byte(chunk)); err != nil {
				return err
			}
		}
		return nil
	}
	a := h.newAgent()
	for size, want := range map[int64]string{6: "abcdef", 2: "abcd"} {
		if got, err := a.FetchLayer(t.Context(), bundle.Layer{Digest: "present", Size: size}); err != nil || string(got) != want {
			t.Errorf("with size %d: got %q, %v", size, got, err)
		}
	}
	if _, err := a.FetchLayer(t.Context(), bundle.Layer{Digest: "missing"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing layer gave %v", err)
	}
	if _, err := a.FetchLayer(t.Context(), bundle.Layer{Digest: "refused"}); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a refused layer gave %v", err)
	}
}

func TestAFailedProjectStreamIsOpenedAgainAndDeliveryGoesOn(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a := h.newAgent()
	a.start(t)
	deliveries := h.admit()
	receive(t, "a Project stream", h.projects).end(codes.InvalidArgument)
	tooLarge := &wire.ProjectionSet{Projections: []*wire.Projection{{Name: strings.Repeat("a", wire.MaxDesiredBytes)}}}
	_ = receive(t, "a second Project stream", h.projects).Send(tooLarge) // The agent may hang up first.
	receive(t, "a third Project stream", h.projects)
	h.send(deliveries, 0, "web")
	receive(t, "the desired state", a.desired)
	if len(h.delivers) > 0 {
		t.Error("the agent opened another Deliver stream")
	}
}

func TestAPartialStateChangesOnlyThePlacementsThatItNames(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	a := h.newAgent()
	a.report("dns", "early")
	a.start(t)
	s := h.admit()
	if len(metadata.ValueFromIncomingContext(s.Context(), wire.PartialStatesHeader)) == 0 {
		t.Error("the agent did not ask for partial states")
	}
	h.send(s, 0, "web", "db")
	change := &wire.DesiredState{Bundles: []*wire.Bundle{{Namespace: "fleet", Placement: "dns"}}, Absent: []*wire.Bundle{{Namespace: "fleet", Placement: "db"}}}
	if err := s.Send(&wire.DesiredState{Partial: true, Bundles: change.GetBundles(), Absent: change.GetAbsent()}); err != nil {
		t.Fatal(err)
	}
	if got := receive(t, "the change", a.changes); !proto.Equal(got, change) || len(a.desired) != 1 {
		t.Fatalf("the agent got the change %v, and %d full states", got, len(a.desired))
	}
	expectReport(t, s, "dns=early")
	a.report("db", "no longer desired")
	a.report("web", "still desired")
	expectReport(t, s, "web=still desired")
}
