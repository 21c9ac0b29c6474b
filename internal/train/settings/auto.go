package settings

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// mostShrinkage bounds the share of a weight that a chosen weight decay takes in a step.
const mostShrinkage = 0.05

// WithChoices returns the settings with those of a candidate that --auto may choose and that were not given.
func (s Settings) WithChoices(candidate Spec) (Settings, error) {
	rankBatch := s.TrainBatchSize
	for field := range Fields(&s.Spec) {
		if field.is(roleAuto) && !s.IsGiven(field.Name) {
			choice, _ := Lookup(candidate, field.Name)
			field.Value.Set(choice.Value)
		}
	}
	if s.GlobalBatchSize > 0 {
		s.TrainBatchSize = rankBatch
	}
	s.fitToGiven()
	err := cmp.Or(s.checkEach(), s.checkTogether(true)) // the precision has been checked against the devices
	return s, err
}

// LeavesChoices tells whether anything is left for --auto to choose. A resumed run has made them all.
func (s Settings) LeavesChoices() bool {
	for field := range Fields(s.Spec) {
		if field.is(roleAuto) && !s.IsGiven(field.Name) && (field.Name != "train_batch_size" || s.GlobalBatchSize == 0) {
			return true
		}
	}
	return false
}

// fitToGiven adjusts the choices that depend on a given one.
func (s *Settings) fitToGiven() {
	givesFanOut := s.IsGiven("fan_out") && len(s.FanOut) > 0
	if givesFanOut && !s.IsGiven("num_layers") {
		s.NumLayers = len(s.FanOut)
	}
	if !givesFanOut && len(s.FanOut) != s.NumLayers {
		s.FanOut = nil
		for hop := range s.NumLayers {
			s.FanOut = append(s.FanOut, BenchmarkFanOut[min(hop, len(BenchmarkFanOut)-1)])
		}
	}
	for s.HiddenChannels%s.NumHeads != 0 {
		if !s.IsGiven("num_heads") {
			s.NumHeads--
		} else if !s.IsGiven("hidden_channels") {
			s.HiddenChannels++
		} else {
			break
		}
	}
	if !s.IsGiven("weight_decay") && s.LearningRate*s.WeightDecay > mostShrinkage {
		s.WeightDecay = mostShrinkage / s.LearningRate
	}
}

// ChoicesAsFlags writes what --auto decides as it would be typed. Given other candidates, it leaves out
// what all have in common, and zeros.
func (s Spec) ChoicesAsFlags(others ...Spec) string {
	var flags []string
	for field := range Fields(s) {
		differs := func(other Spec) bool { return ValuesOf(other)[field.Name] != field.String() }
		isSwitch := field.Value.Kind() == reflect.Bool
		switch {
		case !field.is(roleAuto), isSwitch && field.Value.IsZero():
		case others != nil && (field.Value.IsZero() || !slices.ContainsFunc(others, differs)):
		case isSwitch:
			flags = append(flags, "--"+field.Name)
		default:
			flags = append(flags, "--"+field.Name+" "+field.String())
		}
	}
	return strings.Join(flags, " ")
}
