"""The classic slips: what each is called, and what to think about. None gives the answer."""

from typing import NamedTuple


class Slip(NamedTuple):
    name: str
    think: str
    clue: str = ""  # a pattern for the line to point at. It never decides whether a step passes


SLIPS = {
    "one-sided": Slip(
        "a one-sided difference",
        "The formula nudges x in both directions. At which two points do you call f?",
    ),
    "input-changed": Slip(
        "an array that belongs to the caller is changed",
        "`b = a` makes no copy, and `+=` writes into the array. Who else still uses it?",
        r"[-+*/]=|^\s*(x|scores)\[",
    ),
    "no-chain-rule": Slip(
        "the incoming gradient or tangent is ignored",
        "This is the slope of the one operation. What does the chain rule do with it?",
    ),
    "tensor-for-array": Slip(
        "a Tensor where its array belongs",
        "`+` and `*` on Tensors call apply, which calls the kernel. If the kernel gets Tensors, "
        "what does its own `+` or `*` call? Who takes their values out?",
    ),
    "value-alone": Slip(
        "a kernel does not return its value and its rules",
        "apply takes two things from every kernel. Does each `return` give both, as in `add`?",
        r"return",
    ),
    "not-rules": Slip(
        "the result's rules are not a tuple of one function for each operand",
        "Look at what the kernel returns, and at what apply keeps. Is `(rule)` a tuple?",
    ),
    "remembered": Slip(
        "one call remembers the last",
        "A default argument, such as `seen=set()`, is made once. What is in it the second time?",
    ),
    "listed-twice": Slip(
        "a node is visited twice",
        "Two paths lead to this Tensor. How does the second visit know about the first?",
        r"append|\+=",
    ),
    "too-early": Slip(
        "a node is visited too early",
        "A Tensor's gradient is complete only when all its users have contributed. Follow your "
        "order on this graph by hand: whose turn comes before the turn of one that it waits for?",
        r"append|insert|ancestors\(",
    ),
    "sum-not-begun": Slip(
        "a sum that was never begun",
        "When a Tensor's first contribution arrives, the dict has nothing to add it to. What does "
        "`sums.get(key, 0)` give for a key that is missing?",
    ),
    "overwritten": Slip(
        "a gradient is overwritten (= for +=)",
        "More than one contribution arrives at this Tensor. What happens to the earlier one when "
        "the next arrives?",
        r"^[^+]*(\.grad|\])\s*=[^=+]*$",
    ),
    "shared-array": Slip(
        "two gradients are one array",
        "The rules of add hand on g itself, not a copy. If you then change that array in place, "
        "whose gradient changes with it?",
        r"\+=",
    ),
    "no-broadcast-sum": Slip(
        "no sum over the broadcast axes",
        "Broadcasting used each element of this operand several times. How many contributions "
        "does each get, and along which axes do they lie? Does every contribution pass through "
        "unbroadcast?",
    ),
    "mean-for-sum": Slip(
        "a mean for a sum",
        "Your result is too small by the number of terms. Do contributions average, or add?",
        r"mean",
    ),
    "missing-transpose": Slip(
        "a missing transpose",
        "Write down the shapes of g and both operands when n, k and m all differ. Which product "
        "has the operand's shape?",
    ),
    "product-order": Slip(
        "a matrix product in the wrong order, or with the wrong factor transposed",
        "A @ B is not B @ A. Write down the shapes when n, k and m all differ.",
    ),
    "slope-at-zero": Slip(
        "the slope at exactly 0",
        "ReLU has a corner there, so the slope is a convention. Which does the step ask for?",
    ),
    "sum-for-mean": Slip(
        "a sum for a mean",
        "Your result is too large by the number of terms. If the batch were twice as long, what "
        "should happen to the loss, and to each row's gradient?",
        r"sum\(",
    ),
    "mean-over-classes": Slip(
        "a mean over the classes too",
        "Your result is too small by the number of classes. How many losses are in a batch?",
        r"mean|size",
    ),
    "overflow": Slip(
        "overflow in exp",
        "exp(710) is too large for a float, and exp(-746) rounds to 0, which has no log. How can "
        "you get the same result from numbers that stay in range, in every row?",
        r"exp\(",
    ),
    "dropout-unscaled": Slip(
        "dropout is not scaled, or scaled wrongly",
        "The next layer must see the same mean in training as in evaluation. What fraction of "
        "the elements is left to carry it?",
        r"random|binomial|uniform",
    ),
    "dropout-in-eval": Slip(
        "dropout is on in evaluation",
        "A prediction must not depend on chance. What should happen when `training` is False?",
        r"random|binomial|uniform|\.dropout\(",
    ),
    "dropout-off": Slip(
        "dropout is off in training",
        "Follow `training` and p from the caller down to the kernel. Do both arrive?",
        r"training|model\(",
    ),
    "dropout-rate": Slip(
        "p is taken as the chance to keep",
        "Which elements does your comparison pick, and how likely is each to be picked?",
        r"random|binomial|uniform",
    ),
    "dropout-mask": Slip(
        "the rule does not use the mask of the forward pass",
        "If an element was dropped, can it change the loss? And if it was scaled?",
    ),
    "same-weights": Slip(
        "all weights start equal",
        "Units that start equal get equal gradients. What could ever make them differ?",
        r"weight\b.*=",
    ),
    "variance-for-deviation": Slip(
        "the variance is given as the standard deviation",
        "Your weights have the square of the variance that was asked for. Which of the two does "
        "rng.normal take?",
        r"normal|randn",
    ),
    "activated-scores": Slip(
        "an activation after the last layer",
        "Cross-entropy takes raw scores. Can yours be negative?",
        r"relu",
    ),
    "decayed-bias": Slip(
        "the biases are decayed",
        "Decay keeps the function from becoming steep. Which parameters make it steep, and how "
        "can `step` tell them from the others?",
        r"decay",
    ),
    "uphill": Slip(
        "a step uphill",
        "The gradient points to where the loss grows. Where do you want to go?",
        r"\blr\b",
    ),
    "never-cleared": Slip(
        "the gradients are never cleared",
        "backward adds to `.grad`. What is in there when the next batch begins?",
        r"backward\(",
    ),
    "not-shuffled": Slip(
        "the rows are not shuffled anew",
        "If the data is sorted by class, what does each batch teach? And the last of each epoch?",
    ),
}
