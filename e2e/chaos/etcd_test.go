package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// write is one change of a key in etcd, as its JSON gateway gives it.
type write struct {
	// Type is DELETE, or empty for a put.
	Type string `json:"type"`
	KV   struct {
		Key      []byte `json:"key"`
		Value    []byte `json:"value"`
		Revision int64  `json:"mod_revision,string"`
	} `json:"kv"`
}

// watchEtcd hands over every write since etcd started, until handle or the watch fails. All the clusters share one
// etcd, so this puts their writes in one order, and it goes on while an API server is down.
func watchEtcd(ctx context.Context, url string, handle func(write) error) error {
	const everyKey = `{"create_request":{"key":"AA==","range_end":"AA==","start_revision":1}}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v3/watch", strings.NewReader(everyKey))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("watch etcd: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("watch etcd: %s", response.Status)
	}
	revision := int64(1) // that of an empty store
	for decoder := json.NewDecoder(response.Body); ; {
		var message struct {
			Result struct {
				Canceled bool    `json:"canceled"`
				Events   []write `json:"events"`
			} `json:"result"`
		}
		if err := decoder.Decode(&message); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		if message.Result.Canceled {
			return errors.New("etcd has ended the watch")
		}
		for _, w := range message.Result.Events {
			if w.KV.Revision != revision && w.KV.Revision != revision+1 {
				return fmt.Errorf("the watch of etcd went from revision %d to %d", revision, w.KV.Revision)
			}
			revision = w.KV.Revision
			if err := handle(w); err != nil {
				return fmt.Errorf("at etcd's revision %d, %s: %w", revision, w.KV.Key, err)
			}
		}
	}
}
