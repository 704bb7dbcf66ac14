package identity

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
)

// HubKeysSecret is the Secret, in the hub's namespace, that holds HubKeys.
const HubKeysSecret = "pennant-keys"

const (
	signingKeyField = "signing.key"
	caKeyField      = "ca.key"
	caCertField     = "ca.crt"
	contentKeyField = "content.key"
	contentKeyBytes = 32
)

// HubKeys are the hub's secrets.
type HubKeys struct {
	// Signing signs bundles.
	Signing *ecdsa.PrivateKey
	// ContentKey keys the content IDs in statements.
	ContentKey []byte

	ca    *x509.Certificate
	caKey *ecdsa.PrivateKey
}

// GenerateHubKeys returns the data of a new HubKeysSecret.
func GenerateHubKeys() (map[string][]byte, error) {
	data := map[string][]byte{contentKeyField: make([]byte, contentKeyBytes)}
	if _, err := rand.Read(data[contentKeyField]); err != nil {
		return nil, err
	}
	for _, field := range []string{signingKeyField, caKeyField} {
		var err error
		if data[field], err = newKeyPEM(); err != nil {
			return nil, err
		}
	}
	caKey, err := parsePrivateKey(data[caKeyField])
	if err != nil {
		return nil, err
	}
	ca := timeless(pkix.Name{CommonName: "Pennant hub CA"})
	ca.IsCA, ca.BasicConstraintsValid, ca.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, &caKey.PublicKey, caKey)
	data[caCertField] = encodeCertificate(der)
	return data, err
}

// ParseHubKeys reads the data of a HubKeysSecret.
func ParseHubKeys(data map[string][]byte) (*HubKeys, error) {
	keys := &HubKeys{ContentKey: data[contentKeyField]}
	var err error
	if keys.Signing, err = parsePrivateKey(data[signingKeyField]); err != nil {
		return nil, fieldError(HubKeysSecret, signingKeyField, err)
	}
	if keys.caKey, err = parsePrivateKey(data[caKeyField]); err != nil {
		return nil, fieldError(HubKeysSecret, caKeyField, err)
	}
	if keys.ca, err = parsePEM(data[caCertField], x509.ParseCertificate); err != nil {
		return nil, fieldError(HubKeysSecret, caCertField, err)
	}
	if len(keys.ContentKey) != contentKeyBytes {
		return nil, fieldError(HubKeysSecret, contentKeyField, fmt.Errorf("it is not %d bytes long", contentKeyBytes))
	}
	return keys, nil
}

func fieldError(secret, field string, err error) error {
	return fmt.Errorf("key %s of Secret %s: %w", field, secret, err)
}
