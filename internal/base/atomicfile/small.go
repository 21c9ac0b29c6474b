package atomicfile

import (
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
)

// ReadSmall is os.ReadFile for a kind of file that is never large. It refuses one past the limit without holding it.
func ReadSmall(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("%s is over %s, too large for a file of its kind", path, humanize.IBytes(uint64(limit)))
	}
	return content, err
}

// Copy writes the content of one file to another. A new one gets the original's permissions.
func Copy(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := Create(to)
	if err != nil {
		return err
	}
	defer copied.Discard()
	if err := inherit(copied.temporary.Name(), from, 0o600); err != nil {
		return err
	}
	if _, err := io.Copy(copied, source); err != nil {
		return err
	}
	return copied.Commit()
}
