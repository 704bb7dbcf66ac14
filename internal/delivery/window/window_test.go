package window

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/kube/decode"
)

type windows = []*v1alpha1.DeliveryWindow

// at reads a time in UTC.
func at(text string) time.Time {
	parsed, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func recurring(kind v1alpha1.WindowType, schedule string, duration time.Duration, edits ...func(*v1alpha1.DeliveryWindowSpec)) *v1alpha1.DeliveryWindow {
	w := &v1alpha1.DeliveryWindow{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: strings.ToLower(string(kind))}}
	w.Spec = v1alpha1.DeliveryWindowSpec{Type: kind, Schedule: schedule, Duration: &metav1.Duration{Duration: duration}, Clusters: v1alpha1.ClusterSelection{All: true}}
	for _, edit := range edits {
		edit(&w.Spec)
	}
	return w
}

func allow(schedule string, duration time.Duration, edits ...func(*v1alpha1.DeliveryWindowSpec)) *v1alpha1.DeliveryWindow {
	return recurring(v1alpha1.WindowAllow, schedule, duration, edits...)
}

func deny(schedule string, duration time.Duration) *v1alpha1.DeliveryWindow {
	return recurring(v1alpha1.WindowDeny, schedule, duration)
}

func single(kind v1alpha1.WindowType, from, until string) *v1alpha1.DeliveryWindow {
	return recurring(kind, "", 0, func(spec *v1alpha1.DeliveryWindowSpec) {
		spec.Duration, spec.From, spec.Until = nil, &metav1.Time{Time: at(from)}, &metav1.Time{Time: at(until)}
	})
}

func clusterIn(zone string) *v1alpha1.SpokeCluster {
	return &v1alpha1.SpokeCluster{ObjectMeta: metav1.ObjectMeta{Name: "edge"}, Spec: v1alpha1.SpokeClusterSpec{TimeZone: zone}}
}

func rulesAt(now time.Time, fleet, tenant windows) *Rules {
	return For(&v1alpha1.Placement{}, Namespace{Name: "fleet", Windows: fleet}, Namespace{Name: "team", Windows: tenant}, nil, now)
}

func describe(s State) string {
	switch {
	case !s.Bound:
		return "unbound"
	case s.Closure == nil:
		return "open"
	case s.Opens.IsZero():
		return s.Message
	}
	return s.Opens.UTC().Format("2006-01-02 15:04")
}

func TestWhenAClusterMayNextChange(t *testing.T) {
	const berlin = "Europe/Berlin"
	nightly, freeze := allow("0 2 * * *", 30*time.Minute), single(v1alpha1.WindowDeny, "2027-01-10 00:00", "2027-01-12 02:10")
	for name, c := range map[string]struct {
		fleet, tenant   windows
		zone, now, want string
	}{
		"no window":                           {nil, nil, "", "2027-01-05 12:00", "unbound"},
		"at its start":                        {windows{nightly}, nil, "", "2027-01-05 02:00", "open"},
		"at its end":                          {windows{nightly}, nil, "", "2027-01-05 02:30", "2027-01-06 02:00"},
		"in the cluster's zone":               {windows{nightly}, nil, "Asia/Kathmandu", "2027-01-05 02:00", "2027-01-05 20:15"},
		"a weekday is local":                  {windows{allow("0 2 * * mon", time.Hour)}, nil, "Asia/Tokyo", "2027-01-05 00:00", "2027-01-10 17:00"},
		"a night without 2 am":                {windows{nightly}, nil, berlin, "2027-03-27 12:00", "2027-03-28 01:00"},
		"lasts as long":                       {windows{nightly}, nil, berlin, "2027-03-28 01:29", "open"},
		"and is followed by summer time":      {windows{nightly}, nil, berlin, "2027-03-28 01:30", "2027-03-29 00:00"},
		"a night with two opens at the first": {windows{nightly}, nil, berlin, "2027-10-30 12:00", "2027-10-31 00:00"},
		"and not at the second":               {windows{nightly}, nil, berlin, "2027-10-31 01:00", "2027-11-01 01:00"},
		"a Deny has no hole in that night":    {windows{deny("* 0-5 * * *", time.Minute)}, nil, berlin, "2027-10-30 23:00", "2027-10-31 05:00"},
		"a day without midnight":              {windows{allow("0 0 * * *", time.Hour)}, nil, "America/Sao_Paulo", "2018-11-03 12:00", "2018-11-04 03:00"},
		"a day that was skipped":              {windows{allow("0 2 30 12 *", time.Hour)}, nil, "Pacific/Apia", "2011-12-01 00:00", "2011-12-30 10:00"},
		"the last day of a leap year":         {windows{nightly}, nil, berlin, "2040-12-31 12:00", "2041-01-01 01:00"},
		"29 February":                         {windows{allow("0 0 29 2 *", time.Hour)}, nil, berlin, "2028-03-01 00:00", "2032-02-28 23:00"},
		"any one Allow is enough":             {windows{nightly, allow("0 12 * * *", time.Hour)}, nil, "", "2027-01-05 12:10", "open"},
		"the first Allow to open":             {windows{nightly, allow("0 12 * * *", time.Hour)}, nil, "", "2027-01-05 03:00", "2027-01-05 12:00"},
		"before a freeze":                     {windows{freeze}, nil, "", "2027-01-09 23:59", "open"},
		"a Deny wins":                         {windows{nightly, freeze}, nil, "", "2027-01-10 02:00", "2027-01-12 02:10"},
		"a freeze that is over":               {windows{freeze}, nil, "", "2027-01-12 02:10", "unbound"},
		"a freeze needs no zone":              {windows{freeze}, nil, "Mars/Olympus", "2027-01-10 00:00", "2027-01-12 02:10"},
		"a tenant cannot widen":               {windows{nightly}, windows{allow("0 0 * * *", 24*time.Hour)}, "", "2027-01-05 12:00", "2027-01-06 02:00"},
		"but can narrow":                      {windows{nightly}, windows{allow("15 2 * * fri", time.Hour)}, "", "2027-01-05 02:00", "2027-01-08 02:15"},
		"an Allow that is over":               {windows{single(v1alpha1.WindowAllow, "2026-01-01 00:00", "2026-01-02 00:00")}, nil, "", "2027-01-05 12:00", "fleet/allow holds changes, and never opens"},
		"a Deny over every Allow":             {windows{nightly, deny("0 1 * * *", 3*time.Hour)}, nil, berlin, "2027-01-05 12:00", "no opening was found"},
	} {
		if got := describe(rulesAt(at(c.now), c.fleet, c.tenant).On(clusterIn(c.zone), false)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestADailyWindowOpensOnceOnEveryLocalDay(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca"} {
		zone, _ := Zone(name)
		for _, schedule := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * *"} {
			w, now := compile(allow(schedule, 10*time.Minute), nil), time.Date(2028, 1, 1, 12, 0, 0, 0, zone)
			for day := 2; day < 400; day++ {
				next := w.next(now, zone)
				if want := time.Date(2028, 1, day, 12, 0, 0, 0, zone).Format(time.DateOnly); next.start.In(zone).Format(time.DateOnly) != want {
					t.Fatalf("%s in %s: after %s it opens at %s, want on %s", schedule, name, now.In(zone), next.start.In(zone), want)
				}
				if last := w.next(next.end.Add(-time.Nanosecond), zone); !last.start.Equal(next.start) {
					t.Fatalf("%s in %s: it is not open until %s", schedule, name, next.end)
				}
				now = next.end
			}
		}
	}
}

func TestWhatCannotBeWorkedOutHoldsWhatItMightBind(t *testing.T) {
	always := func(edit func(*v1alpha1.DeliveryWindowSpec)) windows {
		return windows{allow("0 0 * * *", 24*time.Hour, edit)}
	}
	undecodable := &v1alpha1.DeliveryWindow{}
	if err := decode.Unmarshal([]byte(`{"metadata": {"name": "odd"}, "spec": {"duration": "9999999h", "clusters": {"names": ["other"]}}}`), undecodable); err != nil {
		t.Fatal(err)
	}
	var many windows
	for range MaxPerNamespace + 1 {
		many = append(many, allow("0 0 * * *", 24*time.Hour))
	}
	for _, c := range []struct {
		windows    windows
		zone, want string
	}{
		{windows{allow("0 2 * *", time.Hour)}, "", "fleet/allow holds changes until this is corrected: spec.schedule: expected exactly 5 fields"},
		{windows{allow("TZ=UTC", time.Hour)}, "", "cannot name a time zone"},
		{windows{allow("CRON_TZ=UTC 0 2 * * *", time.Hour)}, "", "cannot name a time zone"},
		{windows{allow("@every 1h", time.Hour)}, "", "write five fields"},
		{windows{deny("0 0 30 2 *", time.Hour)}, "", "never comes"},
		{windows{deny(", * * * *", time.Hour)}, "", "never comes"},
		{windows{single(v1alpha1.WindowDeny, "2026-01-02 00:00", "2026-01-01 00:00")}, "", "spec.until"},
		{windows{undecodable}, "", "spec.duration cannot be decoded"},
		{many, "", "may have 64"},
		{always(func(*v1alpha1.DeliveryWindowSpec) {}), "Mars/Olympus", `no time zone "Mars/Olympus"`},
		{always(func(*v1alpha1.DeliveryWindowSpec) {}), "Local", `no time zone "Local"`},
		{always(func(s *v1alpha1.DeliveryWindowSpec) {
			s.Clusters.ClusterSetRef = &v1alpha1.LocalReference{Name: "gone"}
		}), "", "no such ClusterSet"},
		{always(func(s *v1alpha1.DeliveryWindowSpec) { s.Clusters.Where = `cluster.labels.absent == "x"` }), "", "where cannot be evaluated"},
		{always(func(s *v1alpha1.DeliveryWindowSpec) {
			s.Placements = &metav1.LabelSelector{MatchLabels: map[string]string{"a b": "c"}}
		}), "", "spec.placements"},
		{always(func(s *v1alpha1.DeliveryWindowSpec) { s.Schedule, s.Clusters.Names = "broken", []string{"other"} }), "", "unbound"},
		{always(func(s *v1alpha1.DeliveryWindowSpec) {
			s.Schedule, s.Placements = "broken", &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
		}), "", "unbound"},
	} {
		state := rulesAt(at("2027-01-05 12:00"), c.windows, nil).On(clusterIn(c.zone), false)
		if got := describe(state); !strings.Contains(got, c.want) || state.Bound && state.Err == nil {
			t.Errorf("got %s, want an error with %s", got, c.want)
		}
	}
}

func TestATenantsWindowsCanBeLeftOutAndThoseOfFleetCannot(t *testing.T) {
	rules := rulesAt(at("2027-01-05 12:00"), windows{deny("0 12 * * *", time.Hour)}, windows{deny("0 12 * * *", 2*time.Hour)})
	both, onlyFleet := rules.On(clusterIn(""), false), rules.On(clusterIn(""), true)
	if got := fmt.Sprint(describe(both), both.Namespaces, describe(onlyFleet), onlyFleet.Namespaces); got != "2027-01-05 14:00[fleet team]2027-01-05 13:00[fleet]" {
		t.Error(got)
	}
}

func TestTheSearchIsSharedAndBounded(t *testing.T) {
	now := at("2027-01-05 12:00")
	rules := rulesAt(now, windows{deny("* * * * *", time.Minute)}, nil)
	first := rules.On(clusterIn(""), false)
	if again := rules.On(clusterIn(""), false); again.Closure != first.Closure || rules.lookups != maxLookups-maxLookupsEach-1 {
		t.Errorf("two clusters in one zone took %d lookups", maxLookups-rules.lookups)
	}
	for offset := -12; offset <= 12; offset++ {
		if state := rules.On(clusterIn(fmt.Sprintf("Etc/GMT%+d", offset)), false); state.Closure == nil || !state.Recheck.After(now) {
			t.Errorf("at %+d: %s", offset, describe(state))
		}
	}
	if rules.lookups < -25 {
		t.Errorf("it took %d lookups", maxLookups-rules.lookups)
	}
}

func TestTheMessageAlsoNamesTheWindowThatDecidesTheOpening(t *testing.T) {
	both := windows{allow("0 2 * * *", time.Hour), single(v1alpha1.WindowDeny, "2027-01-01 00:00", "2027-01-04 07:30")}
	const want = "DeliveryWindows fleet/deny and then fleet/allow hold changes until 2027-01-05T02:00:00Z"
	if got := rulesAt(at("2027-01-02 12:00"), both, nil).On(clusterIn(""), false).Message; got != want {
		t.Error(got)
	}
}
