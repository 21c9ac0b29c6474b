package atomicfile

import (
	"fmt"
	"io"
	"os"
)

// RequireKind fails if the path holds a file that is not empty and does not begin as the intended one will.
// It keeps a mistaken name from replacing an input or a result.
func RequireKind(path, beginning string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // Create reports any trouble
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, int64(len(beginning))))
	if err == nil && len(head) > 0 && string(head) != beginning {
		return fmt.Errorf("%s holds something else, which would be overwritten; name another file", path)
	}
	return err
}
