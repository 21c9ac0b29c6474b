package inference

import (
	"fmt"
	"path/filepath"

	"github.com/rgat/rgat/internal/base/atomicfile"
	"github.com/rgat/rgat/internal/mlperf/loadgen"
)

// AccuracyFile has the score of a test, beside its logs.
const AccuracyFile = "accuracy.txt"

// Score counts the right answers of a log.
type Score struct{ Right, Total int }

// Accuracy is the share of right answers.
func (s Score) Accuracy() float64 { return float64(s.Right) / float64(max(s.Total, 1)) }

// write uses the words of the reference's script, which the checker reads.
func (s Score) write(folder, name string) error {
	text := fmt.Appendf(nil, "accuracy=%.3f%%, good=%d, total=%d", 100*s.Accuracy(), s.Right, s.Total)
	return atomicfile.WriteFile(filepath.Join(folder, name), text)
}

// Labels gives a sample's class.
type Labels func(sample int) int32

// score counts the answers to the samples that are among some others'.
func (label Labels) score(answers, among loadgen.Answers) (s Score) {
	for sample := range among {
		s.Total++
		if class, answered := answers[sample]; answered && class == label(sample) {
			s.Right++
		}
	}
	return s
}

// ScoreTest scores the log of an accuracy test, and leaves accuracy.txt beside it.
func ScoreTest(folder string, label Labels) (Score, error) {
	answers, err := loadgen.ReadAnswers(folder)
	if err != nil {
		return Score{}, err
	}
	score := label.score(answers, answers)
	return score, score.write(folder, AccuracyFile)
}

// ScoreAudit scores the samples that TEST01 has logged, as it and as the accuracy test answered them. The script that truncates
// logs needs accuracy.txt, and the checker compares the other two files if any answers differ.
func (p Package) ScoreAudit(label Labels) error {
	baseline, err := loadgen.ReadAnswers(p.Accuracy())
	if err != nil {
		return err
	}
	audited, err := loadgen.ReadAnswers(p.Audit())
	if err != nil {
		return err
	}
	folder := filepath.Join(p.result(), "TEST01", "accuracy")
	for name, answers := range map[string]loadgen.Answers{
		AccuracyFile: audited, "compliance_accuracy.txt": audited, "baseline_accuracy.txt": baseline,
	} {
		if err := label.score(answers, audited).write(folder, name); err != nil {
			return err
		}
	}
	return nil
}
