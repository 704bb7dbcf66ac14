package identity

import (
	"crypto/ecdsa"
	"errors"

	"filippo.io/age"
)

// AgentKeysSecret is the Secret, in the agent's namespace, that holds AgentKeys.
// The agent makes it, and its content never leaves the spoke.
const AgentKeysSecret = "pennant-agent-keys"

const (
	authKeyField       = "auth.key"
	encryptionKeyField = "age.key"
)

// AgentKeys are an agent's secrets.
type AgentKeys struct {
	// Encryption decrypts the layers that hold Secrets.
	Encryption *age.X25519Identity

	auth *ecdsa.PrivateKey
}

// GenerateAgentKeys returns the data of a new AgentKeysSecret.
func GenerateAgentKeys() (map[string][]byte, error) {
	auth, err := newKeyPEM()
	if err != nil {
		return nil, err
	}
	encryption, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	return map[string][]byte{authKeyField: auth, encryptionKeyField: []byte(encryption.String())}, nil
}

// ParseAgentKeys reads the data of an AgentKeysSecret.
func ParseAgentKeys(data map[string][]byte) (*AgentKeys, error) {
	auth, err := parsePrivateKey(data[authKeyField])
	if err != nil {
		return nil, fieldError(AgentKeysSecret, authKeyField, err)
	}
	encryption, err := age.ParseX25519Identity(string(data[encryptionKeyField]))
	if err != nil { // age's own error may quote the key
		return nil, fieldError(AgentKeysSecret, encryptionKeyField, errors.New("it is not an age key"))
	}
	return &AgentKeys{Encryption: encryption, auth: auth}, nil
}
