package train_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/base/dtype"
	"github.com/rgat/rgat/internal/format/npy"
	"github.com/rgat/rgat/internal/testkit"
	"github.com/rgat/rgat/train"
)

// database has dated questions and orders, each of a user. Orders name items, and users follow each other from some day on.
// Users and items have no time.
type database struct{ questions, orders, follows []event }

// event is a row of any of the tables. An order names three items from other on, and a user follows the user other.
type event struct {
	day, user, other int
	feature          float32
}

const users, itemCount, days = 5, 9, 12

func randomEvents(random *rand.Rand, count, firstDay int) (events []event) {
	for range count {
		events = append(events, event{firstDay + random.IntN(days-firstDay), random.IntN(users), random.IntN(users), random.Float32()})
	}
	return events
}

func randomDatabase(random *rand.Rand) database {
	return database{randomEvents(random, 24, 0), randomEvents(random, 60, 0), randomEvents(random, 15, 0)}
}

// write returns the --path of the data set "dated".
func (d database) write(t *testing.T) string {
	path := t.TempDir()
	file := func(name string) string {
		name = filepath.Join(path, "dated", "processed", name+".npy")
		testkit.Check(t, os.MkdirAll(filepath.Dir(name), 0o777))
		return name
	}
	ints, floats := map[string][]int64{"train_idx": {0, 1, 2, 3, 4, 5, 6, 7}, "val_idx": {8, 9, 10}}, map[string][]float32{}
	edges := map[string][]int64{}
	const microseconds = 24 * 3600e6
	for table, events := range map[string][]event{"question": d.questions, "order": d.orders} {
		for id, e := range events {
			ints[table+"/node_time"] = append(ints[table+"/node_time"], int64(e.day)*microseconds)
			floats[table] = append(floats[table], e.feature)
			edges[table+"__of__user"] = append(edges[table+"__of__user"], int64(id), int64(e.user))
		}
	}
	for id, e := range d.orders {
		for item := e.other; item < e.other+3; item++ {
			edges["order__of__item"] = append(edges["order__of__item"], int64(id), int64(item))
		}
	}
	for _, e := range d.follows {
		edges["user__follows__user"] = append(edges["user__follows__user"], int64(e.user), int64(e.other))
		ints["user__follows__user/edge_time"] = append(ints["user__follows__user/edge_time"], int64(e.day)*microseconds)
	}
	for id := range itemCount {
		floats["item"] = append(floats["item"], float32(id)/itemCount)
	}
	floats["user"] = floats["item"][:users]
	testkit.Check(t, npy.Save(file("question/node_label_values"), dtype.Float32, floats["question"], len(d.questions)))
	for name, values := range ints {
		testkit.Check(t, npy.Save(file(name), dtype.Int64, values, len(values)))
	}
	for table, values := range floats {
		testkit.Check(t, npy.Save(file(table+"/node_feat"), dtype.Float32, values, len(values), 1))
	}
	for relation, pairs := range edges {
		testkit.Check(t, npy.Save(file(relation+"/edge_index"), dtype.Int64, pairs, len(pairs)/2, 2))
	}
	return path
}

// rewrittenFrom changes, removes and adds events from a day on, at any place in the table. It leaves the one event that is spared.
func rewrittenFrom(random *rand.Rand, events []event, day int, spared event) []event {
	events = slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.day >= day && e != spared && random.IntN(3) == 0 })
	for i, e := range events {
		if e.day >= day && e != spared && random.IntN(2) == 0 {
			events[i] = randomEvents(random, 1, day)[0]
		}
	}
	for _, e := range randomEvents(random, 10, day) {
		events = slices.Insert(events, random.IntN(len(events)+1), e)
	}
	return events
}

func datedOptions(t *testing.T, d database, fanOut ...int) train.Options {
	o := miniOptions(t)
	o.Path, o.DatasetSize, o.NumClasses = d.write(t), "dated", 0
	o.NumLayers, o.FanOut, o.SelfConnection, o.NeighbourCounts, o.Epochs, o.TrainBatchSize = len(fanOut), fanOut, true, true, 1, 4
	return o
}

// outputOf predicts every question, in batches that mix their times, and returns the output for one.
func outputOf(t *testing.T, run train.Options, d database, question event) float64 {
	e := train.EvaluateOptions{Options: train.DefaultOptions(), Run: run.OutDir}
	e.Path = d.write(t)
	return testkit.Must(strconv.ParseFloat(predictedCells(t, e)[1+slices.Index(d.questions, question)][1], 64))
}

func TestNoRowAtOrAfterASeedsTimeChangesItsOutput(t *testing.T) {
	for trial, fanOut := range [][]int{{2, 2, 2, 2}, {-1, -1, -1}, {1, 3, 1}} {
		random := rand.New(rand.NewPCG(uint64(trial), 0))
		d := randomDatabase(random)
		o := datedOptions(t, d, fanOut...)
		o.Model = []string{"rgat", "rsage"}[trial%2]
		mustRun(t, o)
		for _, question := range d.questions[:6] {
			rewritten := func(events []event) []event { return rewrittenFrom(random, events, question.day, question) }
			want := outputOf(t, o, d, question)
			got := outputOf(t, o, database{rewritten(d.questions), rewritten(d.orders), rewritten(d.follows)}, question)
			if math.Abs(got-want) > 1e-6 { // the other seeds of a batch decide only the order of sums
				t.Errorf("with --fan_out %v, the output for %+v was %v and is %v", fanOut, question, want, got)
			}
		}
		question := slices.MaxFunc(d.questions, func(a, b event) int { return cmp.Compare(a.day, b.day) })
		want := outputOf(t, o, d, question)
		d.orders = append(d.orders, event{day: question.day - 1, user: question.user, feature: 5})
		if math.Abs(outputOf(t, o, d, question)-want) < 1e-4 {
			t.Errorf("with --fan_out %v, an order of the day before changes nothing", fanOut)
		}
	}
}

func TestAGraphWithTimesHasTheSameBatchesInABuffer(t *testing.T) {
	o := datedOptions(t, randomDatabase(rand.New(rand.NewPCG(1, 1))), 2, 2)
	want := finalWeights(t, o)
	for _, o.SampleBuffer = range []string{"memory", "disk"} {
		if !slices.Equal(finalWeights(t, o), want) {
			t.Errorf("with a buffer in %s, the weights differ", o.SampleBuffer)
		}
	}
}

// The example's customers leave after a return or a long pause, which only the ages of their earlier orders show.
func TestAutoLearnsTheShopsChurnFromRawTablesWithCalibratedScores(t *testing.T) {
	o := train.DefaultOptions()
	o.Path, o.DatasetSize, o.OutDir, o.CPUMode, o.Epochs = t.TempDir(), "shop", t.TempDir(), true, 12
	testkit.Check(t, data.Import(t.Context(), data.ImportOptions{
		SrcPath: testkit.Path("examples", "shop"), Path: o.Path, DatasetSize: o.DatasetSize,
		TimeColumns: []string{"churn.as_of", "orders.placed", "customers.joined"},
	}))
	result := mustRun(t, o)
	// Later orders would give the answer away.
	if auroc := *result.Test.AUROC; result.Metric != "auroc" || auroc < 0.7 || auroc > 0.9 {
		t.Errorf("the run goes by %s, and its test AUROC is %v", result.Metric, auroc)
	}

	folder := filepath.Join(o.Path, "shop", "processed")
	e := train.EvaluateOptions{Options: train.DefaultOptions(), Run: o.OutDir, Seeds: filepath.Join(folder, "val_idx.npy")}
	if auroc := *testkit.Must(train.Evaluate(t.Context(), e)).AUROC; math.Abs(auroc-*result.ValScore) > 1e-9 {
		t.Errorf("evaluate gives %v, and the run %v", auroc, *result.ValScore)
	}
	largestShare := 0.0
	for _, row := range predictedCells(t, e)[1:] {
		score := testkit.Must(strconv.ParseFloat(row[3], 64))
		if row[2] != result.Validation.LargestClass {
			score = 1 - score
		}
		largestShare += score / float64(result.Validation.Seeds)
	}
	if math.Abs(largestShare-result.LargestClassShare) > 0.005 {
		t.Errorf("the mean probability of the largest class is %v, and its share %v", largestShare, result.LargestClassShare)
	}
}
