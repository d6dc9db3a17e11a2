//! The names of the attributes that `toy` puts on modules, functions and loops, those of other dialects included.

/// On a function: the name that the user gave it.
pub const NAME: &str = "toy.name";
/// On a public function: its signature in Toy's types.
pub const TYPE: &str = "toy.type";
/// On a function: the names of its parameters.
pub const PARAMETERS: &str = "toy.parameters";
/// On a declaration: the C function that it stands for.
pub const EXTERN: &str = "toy.extern";
/// On a parallel loop whose tasks differ in length.
pub const UNEVEN: &str = "toy.uneven";
/// On a parallel loop that threads share: the most tasks that it is cut into.
pub const TASKS: &str = "toy.tasks";
/// On such a loop: the fewest iterations that are worth a task. Or on the op just before it, which computes that.
pub const GRAIN: &str = "toy.grain";
/// On a loop: a limit on its iterations that its bounds do not show.
pub const MAX_TRIPS: &str = "toy.max_trips";
/// On an index, or on a buffer of integers: the least and the greatest value.
pub const RANGE: &str = "toy.range";
/// On a buffer of `i8`, or a function that gives one: `u8` or `bool`, if that is what the bytes mean.
pub const ELEMENT: &str = "toy.element";
/// On a function: [`ELEMENT`] for each parameter. On a variable: the type whose bits each leaf holds, for a debugger.
pub const ELEMENTS: &str = "toy.elements";
/// On a function that spells out one of Toy's operations for which MLIR has no op: its name.
pub const OPERATION: &str = "toy.operation";
/// On a declaration whose call is a run-time error: the format of the message.
pub const FAIL: &str = "toy.fail";
/// On such a declaration, if the error may go along with a value that nothing uses.
pub const GUARDS_VALUE: &str = "toy.guards_value";
/// On a function whose buffers may overlap.
pub const MAY_ALIAS: &str = "toy.may_alias";
/// On an entry from another tool: the numbers of the parameters that are memrefs.
pub const BUFFERS: &str = "toy.buffers";
/// On such an entry: the numbers of the parameters that it writes.
pub const UPDATES: &str = "toy.updates";
/// On a declaration that takes over a memref's memory from its owner, and gives the address.
pub const GIVES: &str = "toy.gives";
/// On a declaration that makes a memref of such an address and of its sizes. The caller then owns it.
pub const TAKES: &str = "toy.takes";
/// On the entry: its name in the source.
pub const ENTRY: &str = "toy.entry";
/// On the module: the places that can fail, each a file, a line and a column, and the same for each call that led there.
pub const SITES: &str = "toy.sites";
/// On an allocation that the host provides: which of the entry's results with run-time sizes it is.
pub const RESULT: &str = "toy.result";
/// On the module: that some of its work is in recursion or in loops without vectors.
pub const SCALAR_WORK: &str = "toy.scalar_work";
/// On a function that may have many frames on the stack at once.
pub const RECURSIVE: &str = "toy.recursive";
