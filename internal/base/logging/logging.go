// Package logging makes the zap logger that every message and warning goes through.
package logging

import (
	"io"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Logger is also an io.Writer, so it can be passed wherever a Progress writer is taken.
type Logger struct {
	*zap.SugaredLogger
	// plain is the writer behind a logger of plain text, and nil for JSON.
	plain io.Writer
}

// To returns a logger that writes plain lines to w. A Logger is returned as it is, and nil gives a silent one.
func To(w io.Writer) *Logger {
	if logger, isLogger := w.(*Logger); isLogger {
		return logger
	}
	if w == nil {
		w = io.Discard
	}
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		MessageKey: "msg", LevelKey: "level", ConsoleSeparator: " ",
		EncodeLevel: func(level zapcore.Level, line zapcore.PrimitiveArrayEncoder) {
			if level == zap.WarnLevel {
				line.AppendString("warning:")
			}
		},
	})
	return &Logger{newSugared(encoder, w), w}
}

// JSON returns a logger that writes one object a line, with the keys level, ts and msg.
func JSON(w io.Writer) *Logger {
	return &Logger{SugaredLogger: newSugared(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), w)}
}

// newSugared ignores write errors: a run goes on when the reader of its messages has left.
func newSugared(encoder zapcore.Encoder, w io.Writer) *zap.SugaredLogger {
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), zap.InfoLevel)
	return zap.New(core, zap.ErrorOutput(zapcore.AddSync(io.Discard))).Sugar()
}

// Write logs the text as one message.
func (l *Logger) Write(text []byte) (int, error) {
	l.Info(strings.TrimSuffix(string(text), "\n"))
	return len(text), nil
}

// Warning is Warn for callbacks that take one string.
func (l *Logger) Warning(message string) { l.Warn(message) }

// Display returns the writer for a progress bar, which may be a terminal unless the log is JSON.
func (l *Logger) Display() io.Writer {
	if l.plain == nil {
		return l
	}
	return l.plain
}
