" Highlighting for the Toy array language, in Vim and Neovim.
syntax keyword Keyword def struct var const extern import if else while for in break continue return
syntax keyword Type bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128 string
syntax keyword Constant true false pi inf nan newaxis
syntax match Number /\v<0[xX][0-9a-fA-F_]+|(<\d[0-9_]*\.?|\.\d)[0-9_]*([eE][+-]?\d+)?j?/
syntax match Function /\v<\h\w*\ze\(/
syntax region String start=/"/ skip=/\\./ end=/"/ oneline
syntax match Comment /#.*/
let b:current_syntax = "toy"
