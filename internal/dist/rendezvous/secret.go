package rendezvous

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rgat/rgat/internal/base/atomicfile"
)

// giveToken is the remedy for any trouble with the secret.
const giveToken = "give every node the same --job_token, or set RGAT_JOB_TOKEN"

// usesSecretFile tells whether the job needs a secret and was given none.
func (o Options) usesSecretFile() bool { return o.Token == "" && !o.PublicData && !o.OnLocalhost() }

// secret returns what every process of the job must know. Process 0 makes the file if there is none.
func (o Options) secret() (string, error) {
	if !o.usesSecretFile() {
		return strings.TrimSpace(o.Token), nil // a Kubernetes secret made from a file ends in a newline
	}
	secret, err := readSecretFile(o.Process == 0)
	if err != nil {
		return "", fmt.Errorf("a job on several machines needs a secret, and this node has none: %w.\n"+
			"Unless the nodes share a home folder, %s", err, giveToken)
	}
	return secret, nil
}

func readSecretFile(create bool) (string, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, "rgat", "job_token")
	if create && !atomicfile.Exists(path) {
		if err := createSecretFile(path); err != nil {
			return "", err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("other users have access to %s; delete it, and node 0 will make a new one", path)
	}
	content, err := atomicfile.ReadSmall(path, 4096)
	secret := strings.TrimSpace(string(content))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty; delete it, and node 0 will make a new one", path)
	}
	return secret, err
}

// createSecretFile links the finished file into place, so that of two jobs that start at once, both take the first's.
func createSecretFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".job_token-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintln(file, rand.Text())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
