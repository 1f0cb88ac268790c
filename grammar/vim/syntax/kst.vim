" Vim and Neovim highlighting for kst states.
if exists('b:current_syntax')
  finish
endif

" Where two patterns start at one place the later wins. Keywords are patterns too, because any of them may also name
" an attribute or a field.
syntax match kstOperator  /[-+*\/%<>!=?|]\|&&/
syntax match kstType      /\<\u\w*\>/
syntax match kstFunction  /\<\l\w*\ze(/
syntax match kstKind      /\v(^\s*|\{\s*)@80<=\h\w*(\.\h\w*)?\ze(\s*["']|\s+(%(in|at|for|if)>)@!\h[[:alnum:]_.]*\s*\{)/
syntax match kstBuiltin   /\v<(host|hosts|groups|vars|facts)>/
syntax match kstConstant  /\v<(true|false|null)>/
syntax match kstKeyword   /\v<(if|else|for|in|at|as)>/
syntax match kstKeyword   /\v(^\s*|\{\s*)@80<=(let|on|import|state|output|type|assert|project)>\ze\s*["'[:alpha:]_[(!]/
syntax match kstKeyword   /\v^\s*\zs(kind|fn)>\ze\s+\h\w*\s*\(/
syntax match kstKeyword   /\v^\s*\zskind>\ze\s+\h\w*\s*\{\s*$/
syntax match kstKeyword   /\v^(test)>\ze\s*["']/
syntax match kstKeyword   /\v(^\s*|\{\s*)@80<=(observe|apply|remove|given)>\ze\s*\{/
syntax match kstAttribute /\v(^\s*|[{,(]\s*)@80<=\h\w*\ze\s*(\=\=@!|:)/
syntax match kstField     /\.\h\w*/
syntax match kstNumber    /\v<\d+(ms|[smhd])?>/

syntax match kstComment    /#.*/ contains=@Spell
syntax match kstDocComment /##.*/ contains=@Spell

syntax region kstString    start=/"/ end=/"\|$/ contains=kstBadEscape,kstEscape,kstInterpolation
syntax region kstString    start=/"""/ end=/"""/ contains=kstBadEscape,kstEscape,kstInterpolation
syntax region kstRawString start=/'/ end=/'\|$/
syntax region kstRawString start=/'''/ end=/'''/
syntax match  kstBadEscape /\\./ contained
syntax match  kstEscape    /\\[ntr"\\$]\|\\u{\x\+}/ contained

syntax region kstInterpolation matchgroup=kstDelimiter start=/\${/ end=/}/ contained contains=@kstValue
syntax region kstBraces start=/{/ end=/}/ contained contains=@kstValue
syntax cluster kstValue contains=kstOperator,kstFunction,kstBuiltin,kstConstant,kstKeyword,kstField,kstNumber
syntax cluster kstValue add=kstString,kstRawString,kstBraces

" Triple quotes look the same at both ends, so only the start of the file is a safe place to begin.
syntax sync fromstart

highlight default link kstOperator   Operator
highlight default link kstType       Type
highlight default link kstFunction   Function
highlight default link kstKind       Structure
highlight default link kstBuiltin    Special
highlight default link kstConstant   Constant
highlight default link kstKeyword    Keyword
highlight default link kstAttribute  Identifier
highlight default link kstNumber     Number
highlight default link kstComment    Comment
highlight default link kstDocComment SpecialComment
highlight default link kstString     String
highlight default link kstRawString  String
highlight default link kstBadEscape  Error
highlight default link kstEscape     SpecialChar
highlight default link kstDelimiter  Delimiter

let b:current_syntax = 'kst'
