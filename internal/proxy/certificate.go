package proxy

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/tunnel"
)

// serviceName is the name that the API server expects: that of the APIService's Service.
const serviceName = "pennant-proxy." + v1alpha1.HubNamespace + ".svc"

// republishAfter is the pause before a failed write of the APIService is tried again.
const republishAfter = 10 * time.Second

var apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

// servingCertificate is self-signed, with a key that lives only in this process. The
// CA that agents trust has no part in it, so it can never pass for the gateway, and
// that CA's rotation does not concern it. Publishing a new one at each start also
// makes the API server notice at once that the API is back.
func servingCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: serviceName},
		DNSNames:    []string{serviceName},
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // RFC 5280's "no expiry"
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// publish keeps the certificate in the APIService, if there is one, until ctx ends.
func (s *server) publish(ctx context.Context, der []byte) {
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	patch := fmt.Appendf(nil, `{"spec":{"caBundle":%q}}`, bundle)
	services := s.dynamic.Resource(apiServices)
	follow(ctx, services, tunnel.APIService, republishAfter, func(service *unstructured.Unstructured) {
		if service == nil {
			return
		}
		if published, _, _ := unstructured.NestedString(service.Object, "spec", "caBundle"); published == bundle {
			return
		}
		if _, err := services.Patch(ctx, tunnel.APIService, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil && ctx.Err() == nil {
			s.log.Error(err, "cannot put the serving certificate in the APIService; the tunnel is unavailable")
		}
	})
}
