package tablegraph

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rgat/rgat/internal/base/graph"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/format/table"
	"github.com/rgat/rgat/internal/prepare/encode"
	"github.com/rgat/rgat/internal/prepare/importer"
	"github.com/rgat/rgat/internal/prepare/schema"
)

// set is the part of the split that a row is in.
type set uint8

const (
	noSet set = iota
	trainSet
	validationSet
	testSet
)

var (
	allSets  = []set{trainSet, validationSet, testSet}
	setFiles = [...]string{trainSet: dataset.TrainSeeds, validationSet: dataset.ValidationSeeds, testSet: dataset.TestSeeds}
	setWords = map[string]set{
		"train": trainSet, "training": trainSet, "test": testSet, "testing": testSet,
		"val": validationSet, "valid": validationSet, "validation": validationSet, "dev": validationSet,
	}
)

// splitName is the name of a column of setWords.
const splitName = "split"

// splitColumns has the position of a mask for each set, and of a column of setWords. Each may be -1.
type splitColumns struct {
	masks [testSet + 1]int
	named int
}

var noSplit = splitColumns{masks: [...]int{-1, -1, -1, -1}, named: -1}

// maskOf returns the set whose mask a column is. A mask that no flag names may be spelled as "Valid Mask".
func (b *builder) maskOf(column string) set {
	given, usual := b.job.Names, importer.DefaultNames
	word, isMask := strings.CutSuffix(column, "mask")
	for i, names := range [][2]string{{given.TrainMask, usual.TrainMask}, {given.ValidationMask, usual.ValidationMask}, {given.TestMask, usual.TestMask}} {
		if column == schema.Key(names[0]) || names[0] == names[1] && isMask && setWords[withoutGaps(word)] == allSets[i] {
			return allSets[i]
		}
	}
	return noSet
}

// columns lists those that read takes.
func (s splitColumns) columns() []int {
	return slices.DeleteFunc(append(slices.Clone(s.masks[:]), s.named), func(at int) bool { return at < 0 })
}

// leavesTestOpen reports whether train will draw a test set, as it does unless the user gave one or a training set.
func (s splitColumns) leavesTestOpen() bool {
	return s.masks[trainSet] < 0 && s.masks[testSet] < 0 && s.named < 0
}

var errNoSplitWord = errors.New("use train, val and test, or give the column a kind in the file of --columns to make it a feature")

// read fills sets from the batch's cells of s.columns. Its error is an encode.CellError with the position of the field.
func (s splitColumns) read(cells []table.Column, decimalComma bool, sets []set) error {
	clear(sets)
	var text []byte
	for i, at := range s.columns() {
		for row := range sets {
			if cells[i].Blank(row) {
				continue
			}
			var problem error
			chosen := set(max(0, slices.Index(s.masks[:], at)))
			if text = cells[i].AppendText(text[:0], row); at == s.named {
				if chosen = setWords[strings.ToLower(string(text))]; chosen == noSet {
					problem = fmt.Errorf("%.40q names no set; %w", text, errNoSplitWord)
				}
			} else if value, _ := encode.ReadNumber(&cells[i], row, decimalComma); value == 0 {
				continue
			} else if value != 1 {
				problem = fmt.Errorf("%.40q cannot stand in a mask; use 0 and 1", text)
			}
			if problem == nil && sets[row] != noSet && sets[row] != chosen {
				problem = errors.New("the sets overlap: the row is in two of the training, validation and test sets; put it in one")
			}
			if problem != nil {
				return &encode.CellError{Column: at, Row: row, Err: problem}
			}
			sets[row] = chosen
		}
	}
	return nil
}

// splitByTime gives the latest labelled rows to the test set, and those before them to the validation set, in about
// the shares of a drawn split. Rows of one time stay together.
func (b *builder) splitByTime(t *nodeTable) {
	var times []int64
	for row, time := range t.of.times {
		if t.labels.has(row) {
			times = append(times, time)
		}
	}
	slices.Sort(times)
	// cut returns where the last so many of some times begin, or 0 if they are all equal.
	cut := func(times []int64, share float64, of int) int {
		wanted := len(times) - max(1, min(int(share*float64(of)), dataset.OwnShares.MostHeldOut))
		if wanted <= 0 {
			return 0
		}
		before, _ := slices.BinarySearch(times, times[wanted])
		after, _ := slices.BinarySearch(times, times[wanted]+1)
		if after < len(times) && (before == 0 || after-wanted < wanted-before) {
			return after
		}
		return before
	}
	test := cut(times, dataset.OwnShares.TestFraction, len(times))
	if test == 0 {
		b.say("%s: all labelled rows have one time, so the split is not by time", t.file.base())
		return
	}
	validation := cut(times[:test], dataset.OwnShares.ValidationFraction, len(times))
	t.sets = make([]set, t.rows)
	for row, time := range t.of.times {
		switch {
		case !t.labels.has(row):
		case time >= times[test]:
			t.sets[row] = testSet
		case validation > 0 && time >= times[validation]:
			t.sets[row] = validationSet
		default:
			t.sets[row] = trainSet
		}
	}
	if validation > 0 {
		b.say("split by time: validation from %s, test from %s", spellTime(times[validation]), spellTime(times[test]))
	} else {
		b.say("split by time: test from %s; the earlier rows have one time, so train draws the validation set from them", spellTime(times[test]))
	}
}

// testPeriod returns the time from which rows are kept from the encoders: that of the first test row, unless rows to
// learn from are as late. Then it is just after the last of those.
func (t *nodeTable) testPeriod() int64 {
	firstTest, lastOther := int64(math.MaxInt64), int64(graph.NoTime)
	for row, time := range t.of.times {
		switch {
		case !t.labels.has(row):
		case t.sets != nil && t.sets[row] == testSet:
			firstTest = min(firstTest, time)
		default:
			lastOther = max(lastOther, time)
		}
	}
	if lastOther == graph.NoTime || firstTest > lastOther && firstTest != math.MaxInt64 {
		return firstTest
	}
	return lastOther + 1
}
