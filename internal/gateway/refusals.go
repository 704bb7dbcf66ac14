package gateway

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// refusalLifetime outlasts several of an agent's retries.
const refusalLifetime = time.Minute

// refusal is a no to a caller that holds a real token or key, which administrators
// should therefore hear of. Strangers get plain errors, and cause no write.
type refusal struct {
	code            codes.Code
	reason, message string
}

func refuse(code codes.Code, reason, format string, args ...any) *refusal {
	return &refusal{code: code, reason: reason, message: fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string              { return r.message }
func (r *refusal) GRPCStatus() *status.Status { return status.New(r.code, r.message) }

// refusals remembers those that are still being repeated. A repeat changes nothing,
// so no caller can make a cluster's status flap.
type refusals struct {
	onChange func(cluster string)

	mu sync.Mutex
	// standing are oldest first.
	standing map[string][]*standingRefusal
}

type standingRefusal struct {
	refusal
	lapse *time.Timer
}

func (r *refusals) note(cluster string, refused refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.standing[cluster] {
		if known.refusal == refused {
			known.lapse.Reset(refusalLifetime)
			return
		}
	}
	added := &standingRefusal{refusal: refused}
	added.lapse = time.AfterFunc(refusalLifetime, func() { r.drop(cluster, func(s *standingRefusal) bool { return s == added }) })
	r.standing[cluster] = append(r.standing[cluster], added)
	r.onChange(cluster)
}

func (r *refusals) clear(cluster string) {
	r.drop(cluster, func(*standingRefusal) bool { return true })
}

func (r *refusals) drop(cluster string, matches func(*standingRefusal) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.standing[cluster] = slices.DeleteFunc(r.standing[cluster], matches); len(r.standing[cluster]) == 0 {
		delete(r.standing, cluster)
	}
	r.onChange(cluster)
}

// newest returns a zero refusal if there is none.
func (r *refusals) newest(cluster string) refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	if all := r.standing[cluster]; len(all) > 0 {
		return all[len(all)-1].refusal
	}
	return refusal{}
}
