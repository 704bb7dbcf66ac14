// Package checker measures a stage's checks on a spoke.
package checker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/checks"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/internal/spoke/impersonate"
)

// Limits on one measurement.
const (
	timeout          = 20 * time.Second
	maxResponseBytes = 256 << 10
)

// Client asks Prometheus through the API server's service proxy.
type Client struct {
	http   *http.Client
	server *url.URL
}

// NewClient returns a Client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("creating a client for checks: %w", err)
	}
	transport, err := rest.TransportFor(impersonate.Enable(config))
	if err != nil {
		return nil, fmt.Errorf("creating a client for checks: %w", err)
	}
	// The transport adds the agent's token to every request, so it must not go where a Service sends it.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{http: &http.Client{Transport: transport, CheckRedirect: stay}, server: server}, nil
}

// Measure takes one measurement as user or, if that is empty, as the agent. Every series must pass.
func (c *Client) Measure(ctx context.Context, user string, check bundle.Check) checks.Measurement {
	ctx, cancel := context.WithTimeout(impersonate.As(ctx, user), timeout)
	defer cancel()
	samples, err := c.query(ctx, check.Prometheus)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return checks.Measurement{Failure: fmt.Sprintf("Prometheus did not answer within %s", timeout)}
	case err != nil:
		return checks.Measurement{Failure: err.Error()}
	case len(samples) == 0:
		return checks.Measurement{Failure: "the query gave no data"}
	}
	for _, sample := range samples {
		if m := judge(ctx, check.Pass, sample); m.Failure != "" {
			if len(samples) > 1 {
				m.Failure += fmt.Sprintf(", for %.200s", sample.Metric)
			}
			return m
		}
	}
	return checks.Measurement{Value: format(samples[0].Value)}
}

func format(value model.SampleValue) string { return strconv.FormatFloat(float64(value), 'g', -1, 64) }

func judge(ctx context.Context, pass string, sample *model.Sample) checks.Measurement {
	if sample == nil || sample.Histogram != nil {
		return checks.Measurement{Failure: "the query gave a series that is not a number"}
	}
	result, shown := float64(sample.Value), format(sample.Value)
	fail := func(format string, args ...any) checks.Measurement {
		return checks.Measurement{Value: shown, Failure: "the result " + shown + " " + fmt.Sprintf(format, args...)}
	}
	if math.IsNaN(result) || math.IsInf(result, 0) {
		return fail("never passes")
	}
	formula, err := checks.CompilePass(pass)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return fail("could not be judged: %v", err)
	}
	verdict, err := formula.Eval(map[string]any{"result": result})
	if err != nil {
		return fail("could not be judged: %v", err)
	}
	if passes, _ := verdict.(bool); !passes {
		return fail("does not meet %.200s", pass)
	}
	return checks.Measurement{Value: shown}
}

// answer is a response of Prometheus or, if it has a Message, of the API server.
type answer struct {
	Status, Error, Message string
	Data                   struct {
		ResultType string
		Result     json.RawMessage
	}
}

func (c *Client) query(ctx context.Context, q v1alpha1.PrometheusQuery) (model.Vector, error) {
	name := fmt.Sprintf("%s:%d", q.Service.Name, q.Service.Port)
	target := c.server.JoinPath("api/v1/namespaces", q.Service.Namespace, "services", name, "proxy/api/v1/query")
	target.RawQuery = url.Values{"query": {q.Query}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	service := "Service " + q.Service.Namespace + "/" + name
	response, err := c.http.Do(request)
	if err != nil { // Its own text is mostly the URL.
		return nil, fmt.Errorf("%s could not be asked: %w", service, cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if err != nil {
		return nil, fmt.Errorf("the answer of %s broke off: %w", service, err)
	}
	if len(body) > maxResponseBytes {
		return nil, fmt.Errorf("the answer of %s is over %d KiB: aggregate the query, as with sum or max", service, maxResponseBytes>>10)
	}
	var said answer
	err = json.Unmarshal(body, &said)
	switch {
	case response.StatusCode == http.StatusForbidden && said.Message != "":
		return nil, fmt.Errorf("the grant's identity needs get on services/proxy %s in namespace %s: %s", name, q.Service.Namespace, said.Message)
	case said.Error != "" || said.Message != "":
		return nil, fmt.Errorf("the query of %s failed: %s", service, cmp.Or(said.Error, said.Message))
	case err != nil || response.StatusCode != http.StatusOK || said.Status != "success":
		return nil, fmt.Errorf("the answer of %s, with HTTP status %d, is not one of Prometheus", service, response.StatusCode)
	}
	return said.samples()
}

func (a answer) samples() (samples model.Vector, err error) {
	switch a.Data.ResultType {
	case model.ValVector.String():
		err = json.Unmarshal(a.Data.Result, &samples)
	case model.ValScalar.String():
		var scalar model.Scalar
		err = json.Unmarshal(a.Data.Result, &scalar)
		samples = model.Vector{{Value: scalar.Value}}
	default:
		return nil, fmt.Errorf("the query gave a %.20s, and must give an instant vector or a scalar", a.Data.ResultType)
	}
	if err != nil {
		return nil, fmt.Errorf("the query's result cannot be read: %w", err)
	}
	return samples, nil
}
