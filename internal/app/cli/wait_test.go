package cli

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitRestsLongerAfterASlowReadingButNotPastItsTimeout(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct{ reading, left, want time.Duration }{
		{10 * ms, time.Minute, 200 * ms},
		{500 * ms, time.Minute, 2500 * ms},
		{3 * time.Second, time.Minute, 5 * time.Second},
		{time.Second, 4 * time.Second, 2 * time.Second},
		{time.Second, time.Second, 200 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), test.left)
			defer cancel()
			if got := restAfter(ctx, test.reading); got != test.want {
				t.Errorf("after a reading of %s, with %s left, it rests %s, want %s", test.reading, test.left, got, test.want)
			}
		})
	}
}
