package install

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"
)

const maxClusterNameLength = 55

// HubOptions says what Hub installs.
type HubOptions struct {
	Workload
	// Repo, if set, is the URL of the fleet's git repository.
	Repo string
	// Branch is followed instead of the repository's default branch.
	Branch string
	// GatewayAddress is the host:port at which agents reach the hub. If empty, the recorded one stays.
	GatewayAddress string
	// AggregatedAPI says whether the tunnel's APIService is installed or removed. If nil, the last choice stays; at first it is installed.
	AggregatedAPI *bool
	// DryRun, if set, receives the manifests, without Secrets, and nothing is written to the hub.
	DryRun io.Writer
	// Progress receives notes for the user.
	Progress io.Writer
}

func (o HubOptions) validate() error {
	if o.GatewayAddress != "" && !isHostPort(o.GatewayAddress) {
		return fmt.Errorf("--gateway-address %q is not a HOST:PORT that agents can dial, such as hub.example.com:443", o.GatewayAddress)
	}
	if o.Repo == "" {
		if o.Branch != "" {
			return errors.New("--branch needs --repo")
		}
		return nil
	}
	// The URL is not quoted back: it may hold a password.
	repo, err := url.Parse(o.Repo)
	if err != nil || repo.Host == "" || !slices.Contains([]string{"https", "http", "ssh"}, repo.Scheme) {
		return errors.New("--repo must start with https://, http:// or ssh://; write git@host:org/repo as ssh://git@host/org/repo")
	}
	if _, hasPassword := repo.User.Password(); hasPassword || (repo.User != nil && repo.Scheme != "ssh") {
		return errors.New("--repo holds credentials, which anyone who reads the GitRepository would see; " +
			"leave them out, and name a Secret in the GitRepository's spec.secretRef")
	}
	return nil
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return false
	}
	if ip := net.ParseIP(host); ip != nil {
		return !ip.IsUnspecified()
	}
	return len(validation.IsDNS1123Subdomain(host)) == 0
}

// ValidateClusterName refuses a name that a SpokeCluster cannot have.
func ValidateClusterName(name string) error {
	if len(name) > maxClusterNameLength || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name a cluster: use at most %d lower-case letters, digits and inner hyphens", name, maxClusterNameLength)
	}
	return nil
}
