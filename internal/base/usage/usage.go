// Package usage marks the errors of a call that is wrong whatever the data, which exit with status 2.
package usage

import (
	"errors"
	"fmt"
	"regexp"
)

type wrongCall struct{ error }

func (e wrongCall) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for a wrong call.
func Errorf(format string, args ...any) error {
	return wrongCall{fmt.Errorf(format, args...)}
}

// Is reports whether err, or an error that it wraps, came from Errorf.
func Is(err error) bool {
	return errors.As(err, new(wrongCall))
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// RefuseURL fails if a path is such as s3://bucket/run, which the system would take for a local folder named s3:.
// The message has only the scheme, since the rest may hold a password.
func RefuseURL(what, path string) error {
	if scheme := urlScheme.FindString(path); scheme != "" {
		return Errorf("%s is a URL (%s…), but rgat reads and writes only files; mount that storage, "+
			"as with mount-s3, gcsfuse or a volume, or copy the files, and give the local path", what, scheme)
	}
	return nil
}
