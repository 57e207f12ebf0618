package serverurl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wilco/wilco/internal/lazyre"
)

const maxFileBytes = 4 << 20

// privateOptions name the files that only Wilco may read.
var privateOptions = []string{"password_file", "key_file", "creds_file"}

// Read gives the text of the file that an option names, without surrounding space.
func (u *URL) Read(option string) (string, error) {
	path := u.Query.Get(option)
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("%s in %s: %w; name a file that Wilco can read", option, u.Variable, err)
	}
	if text == "" || len(text) >= maxFileBytes {
		return "", fmt.Errorf("%s in %s: %s is empty or larger than 4 MiB; check that it is the right file", option, u.Variable, path)
	}
	return strings.TrimSpace(text), nil
}

func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileBytes))
	return string(text), err
}

// ReadPassword gives the URL's password, or that in its password_file.
func (u *URL) ReadPassword() (string, error) {
	if u.Query.Has("password_file") {
		return u.Read("password_file")
	}
	return u.Password, nil
}

// TLSConfig is nil for a plain URL. It names no server, so that each host is
// checked under its own name.
func (u *URL) TLSConfig() (*tls.Config, error) {
	if !u.Secure {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if u.Query.Has("ca_file") {
		pem, err := u.Read("ca_file")
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("ca_file in %s holds no certificate; name a PEM file with the server's CA", u.Variable)
		}
	}
	if u.Query.Has("cert_file") {
		if _, err := u.certificate(nil); err != nil {
			return nil, err
		}
		config.GetClientCertificate = u.certificate // read for each connection, so that a renewal needs no restart
	}
	return config, nil
}

func (u *URL) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, certErr := u.Read("cert_file")
	key, keyErr := u.Read("key_file")
	if certErr != nil {
		return nil, certErr
	} else if keyErr != nil {
		return nil, keyErr
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("cert_file and key_file in %s: %w; name a PEM certificate and its unencrypted key", u.Variable, err)
	}
	return &pair, nil
}

// TLSRemedy is empty unless err is a failure of TLS.
func (u *URL) TLSRemedy(err error) string {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "check the host name in " + u.Variable + ", or name the server's CA there with ?ca_file=PATH"
	}
	if strings.Contains(err.Error(), "remote error: tls:") { // an alert has no exported type
		return "give " + u.Variable + " a client certificate that the server trusts, with ?cert_file=PATH&key_file=PATH"
	}
	return ""
}

// Private gives what the two variables must keep from logs and commands: the
// secrets, by name, and the files that hold them. What cannot be read is left
// for the connection to report.
func Private(getenv func(string) string) (secrets map[string]string, files []string) {
	secrets = map[string]string{}
	for _, kind := range []Kind{Redis, NATS} {
		u, err := kind.Parse(getenv(kind.Variable))
		if err != nil {
			continue
		}
		secrets[kind.Variable] = u.Password
		if kind.Variable == NATS.Variable && u.Password == "" && !u.Query.Has("password_file") {
			secrets[kind.Variable] = u.User // a token
		}
		secrets[kind.Variable+" sentinel_password"] = u.Query.Get("sentinel_password")
		for _, option := range privateOptions {
			if path, err := filepath.Abs(u.Query.Get(option)); err == nil && u.Query.Has(option) {
				text, _ := u.Read(option)
				if seed := natsSeed.FindString(text); option == "creds_file" && seed != "" {
					text = seed // the rest is public, or the same in every such file
				}
				secrets[kind.Variable+" "+option], files = text, append(files, path)
			}
		}
	}
	return secrets, files
}

var natsSeed = lazyre.New(`\bSU[A-Z2-7]{56}\b`)
