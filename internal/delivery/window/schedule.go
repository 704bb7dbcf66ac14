package window

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The images have no zone files.

	"github.com/robfig/cron/v3"
)

// schedule is a cron expression, read on a zone's wall clock. The library is given that clock as UTC, which has no
// daylight saving: left to itself it drops a start that the clocks skip, and has one that they repeat twice.
type schedule struct {
	cron *cron.SpecSchedule
	// once leaves out the second pass of a time that the clocks repeat.
	once bool
}

// parser takes no descriptors: @every has no fixed starts.
var parser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// leapYear is from when every date that exists comes within the five years that the library searches.
var leapYear = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

func parseSchedule(expression string) (*cron.SpecSchedule, error) {
	if strings.Contains(expression, "=") { // The library takes TZ=, and panics if no space follows.
		return nil, errors.New("it cannot name a time zone: set spec.timeZone on each SpokeCluster")
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return nil, fmt.Errorf(`%w: write five fields, as in "0 2 * * 1-4", with weekdays from 0 to 6 or sun to sat, ranges that rise, and no L, W or #`, err)
	}
	// A field of only commas matches nothing, and the library would try every minute of five years.
	spec, _ := parsed.(*cron.SpecSchedule)
	if spec == nil || spec.Minute == 0 || spec.Hour == 0 || spec.Next(leapYear).IsZero() {
		return nil, errors.New("it names a date or time that never comes: correct it")
	}
	return spec, nil
}

// startAfter returns the first start after an instant, or zero if there is none in five years. A time that the clocks
// skip starts when they jump.
func (s schedule) startAfter(after time.Time, zone *time.Location) time.Time {
	// Each turn searches one stretch of time with the same offset.
	for within := after; ; {
		offset := offsetAt(within, zone)
		begins, ends := within.In(zone).ZoneBounds()
		if !ends.IsZero() && !ends.After(within) { // Go ends a leap year a day early.
			ends = ends.Add(24 * time.Hour)
		}
		if s.once && !begins.IsZero() {
			before := begins.Add(-time.Second)
			if lastRepeated := before.Add(offsetAt(before, zone) - offset); after.Before(lastRepeated) {
				after = lastRepeated
			}
		}
		wall := s.cron.Next(after.UTC().Add(offset))
		switch start := wall.Add(-offset); {
		case wall.IsZero():
			return time.Time{}
		case ends.IsZero() || start.Before(ends):
			return start
		case wall.Add(-offsetAt(ends, zone)).Before(ends):
			return ends.UTC()
		}
		within, after = ends, ends.Add(-time.Second)
	}
}

func offsetAt(at time.Time, zone *time.Location) time.Duration {
	_, seconds := at.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// zones holds the *time.Location of each name that has been found, as loading one reads and parses a file.
var zones sync.Map

// Zone returns the time zone that a SpokeCluster's spec.timeZone names.
func Zone(name string) (*time.Location, error) {
	if known, found := zones.Load(name); found {
		return known.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("there is no time zone %q: use an IANA name, such as Europe/Berlin", name)
	}
	known, _ := zones.LoadOrStore(name, zone)
	return known.(*time.Location), nil
}
