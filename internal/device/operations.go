package device

import (
	"math"

	"github.com/rgat/rgat/internal/base/philox"
)

// Operations are the kernels that the model is made of.
//
// Any size may be 0, and any width is allowed. An input may have row indices and be Float32, Float16,
// Float8 or the compute type, and an output is Float32 or the compute type, unless its comment says less.
// An output has row indices only where its comment allows them, and they then name each row once.
// Arithmetic is in float32 or better, apart from a product's operands, and in a fixed order: the same
// call gives the same bits on one kind of device, whatever the number of threads.
type Operations interface {
	// Copy sets dst = src. Between equal types, Float16 and Float8 too, it copies the bits.
	Copy(dst, src Matrix)
	// SumRows sets the one Float32 row of dst to the sum of src's rows.
	SumRows(dst, src Matrix)
	MatMul(Product)
	Fold(Folding)
	// FoldBackward adds to gradient.Vectors and gradient.Weights what gradient.Folded implies.
	FoldBackward(f, gradient Folding)
	Attend(Attention)
	AttendBackward(Attention, AttentionGradient)
	Activate(Activation)
	// ActivateBackward sets dIn from dOut and a.Out; a.In is not read. The two may be the same matrix.
	ActivateBackward(a Activation, dIn, dOut Matrix)
	CrossEntropy(Loss)
	PointwiseLoss(PointwiseLoss)
	Adam(AdamStep)
}

// Product is C = A·B, or C += A·B with Add. A transposed operand is given as it is stored.
// A device may round the operands to its compute type. With Add, C is Float32 and may have row indices.
type Product struct {
	C, A, B        Matrix
	TransA, TransB bool
	Add            bool
	// Heads above 1 makes that many products. The matrices describe the first, and each further one
	// lies StepC, StepA and StepB elements on: either further along the same rows, or in later rows.
	Heads               int
	StepC, StepA, StepB int
}

// FLOP counts a product's multiplications and additions.
func (p Product) FLOP() float64 {
	if s := p.A.Sparse; s != nil { // as if all rows had equally many entries
		p.A.Cols = s.Dense.Cols + len(s.Columns)/max(len(s.Offsets)-1, 1)
	}
	return 2 * float64(max(p.Heads, 1)) * float64(p.A.Rows) * float64(p.A.Cols) * float64(p.C.Cols)
}

// Folding moves attention vectors through a projection, as a·(W x) = (Wᵀa)·x. All are Float32, without indices.
//
//	Folded[h] = Σ_c Vectors[h, c] · Weights[h·C + c]
type Folding struct {
	Folded  Matrix // [heads, in]
	Vectors Matrix // [heads, C]
	Weights Matrix // [heads·C, in]
}

// AttentionSlope is the negative slope of the scores' LeakyReLU.
const AttentionSlope = 0.2

// Attention sums each destination's sources, for destinations From to To of a block:
//
//	e[j→i, h] = LeakyReLU(SrcVectors[h]·v[j, h] + DstVectors[h]·Queries[i])
//	Out[i-From, h] = Σ_j softmax_j(e)[j→i, h] · v[j, h]
//
// where v[j, h] is the whole of Values[j] if Shared, and otherwise its h-th of Heads equal parts.
// With Heads 0 it is the plain mean of whole rows, and Queries, the vectors and Saved are absent.
type Attention struct {
	Block    Block
	From, To int
	Heads    int
	Shared   bool

	Values     Matrix // [Block.Sources.Len, width]
	Queries    Matrix // [Block.Dsts.Len, any width]
	SrcVectors Matrix // [Heads, width of v], Float32
	DstVectors Matrix // [Heads, Queries.Cols], Float32

	// Out is [To-From, Heads·width of v]. With Add it is added to, is Float32 and may have row indices.
	Out Matrix
	Add bool
	// Saved is [Block.Src.Len, Heads], Float32, without padding: Attend writes the rows of its edges,
	// in a form of the device's own, for AttendBackward. See Traits.SavedIsOptional.
	Saved Matrix
	// Means is optional, and only for a Fuser without Heads. It is [To-From, Values.Cols], in the compute type and without
	// indices. The forward pass leaves the means there, so that the backward pass need not read Values again.
	Means Matrix
}

// AttentionGradient holds the gradient of each of an Attention's matrices, in its shape.
// AttendBackward reads Out and adds to the others, which are Float32; Values and Queries may have row
// indices, may share rows with each other, and are absent in the first layer where nothing needs them.
//
// If the Attention's own Out is present, AttendBackward also writes it again, while it has the rows at hand.
type AttentionGradient struct {
	Out, Values, Queries, SrcVectors, DstVectors Matrix
	// SetValues makes Values, which then has no row indices and may be of the compute type, an output
	// that is set instead of added to. From and To then span the block.
	SetValues bool
	// SetQueries does the same for rows From to To of Queries. Only a Grouper takes it.
	SetQueries bool
}

// Fuser is a Queue that projects sums as it builds them, so that they never leave its caches.
// The attention is Shared, and the weights are [Heads·C, Values.Cols], Float32, without indices.
// Both methods return the work of their matrix products.
type Fuser interface {
	// AttendAndProject adds each head's sum, times that head's weights, to its C columns of Out.
	// Out is Float32 and may have row indices.
	AttendAndProject(a Attention, weights Matrix) (flop float64)
	// AttendAndProjectBackward is for inputs that need no gradient. It reads d.Out, which is Float32 with
	// at most one level of row indices, and adds to dWeights and to d's vectors.
	AttendAndProjectBackward(a Attention, weights Matrix, d AttentionGradient, dWeights Matrix) (flop float64)
}

// ActivationSlope is the negative slope of the LeakyReLU between layers.
const ActivationSlope = 0.01

// Activation is Out = dropout(LeakyReLU(In)). In is Float32, and may be the same matrix as Out.
//
// Column c of row i is dropped if the (c mod 8)-th 16 bits of Key.Block(IDs[i], c/8), from the lowest,
// are below Threshold. A dropped element is +0, and a kept one whose input is not positive has its sign
// bit set, even if it is zero: the backward pass needs neither a mask nor the generator.
type Activation struct {
	Out, In Matrix
	Dropout float32
	Key     philox.Key
	IDs     Ints
}

// Threshold is the dropout rate in 65,536ths.
func (a *Activation) Threshold() uint32 { return uint32(math.Round(float64(a.Dropout) * 65536)) }

// Gain multiplies the elements that are kept.
func (a *Activation) Gain() float32 { return 1 / (1 - a.Dropout) }

// Loss is softmax cross-entropy, fused with its gradient and the count of right answers.
type Loss struct {
	Logits Matrix // [seeds, classes], Float32, without indices
	Labels Ints
	// Weight multiplies each seed's loss and gradient: 1 over the size of the global batch.
	Weight float32
	// Totals is two Float32s, which are set to the weighted loss and to the number of seeds whose
	// first largest logit is at their label.
	Totals   Buffer
	Gradient Matrix // like Logits, of the compute type; absent in evaluation
}

// AdamStep updates flat Float32 buffers of equal size, as PyTorch does. It does not change Gradients.
//
//	g += Penalty·p;  p *= 1-Decay
//	m = Beta1·m + (1-Beta1)·g;  v = Beta2·v + (1-Beta2)·g²;  p -= StepSize · m / (√v·Correction + Epsilon)
type AdamStep struct {
	Parameters, Gradients, Mean, Variance Buffer
	// StepSize is the rate over 1-Beta1^t, and Correction is 1/√(1-Beta2^t).
	StepSize, Correction float32
	// Penalty is the L2 penalty, which is weight_decay in PyTorch's Adam.
	Penalty float32
	// Decay is the learning rate times AdamW's weight_decay. A device rounds 1-Decay to float32 only once.
	Decay float64
}

// The benchmark fixes Adam's constants.
const (
	Beta1   = 0.9
	Beta2   = 0.999
	Epsilon = 1e-8
)
