// Quotes and variables in the instructions that no shell reads.
import { globOf } from '../../protocol/glob.js'
import { type Line, mistakeAt } from './lines.js'

export type Variables = Record<string, string>

const MAX_CHARACTERS = 100_000
const MAX_NESTING = 16

/** Splits at spaces outside quotes and braces. The words keep their quotes, for `expand`. */
export function wordsOf(text: string, { escaper }: Line): string[] {
  const escaped = `${escaper === '`' ? '`' : '\\\\'}.`
  return (
    text.match(
      new RegExp(`(?:${escaped}|'[^']*'|"(?:${escaped}|[^"${escaped.slice(0, -1)}])*"|\\$\\{[^{}]*\\}|\\S)+`, 'gs'),
    ) ?? []
  )
}

/** The words of `["a", "b"]`, or nothing if the text is not in that form. */
export function listOf(text: string): string[] | undefined {
  try {
    const value: unknown = text.startsWith('[') && JSON.parse(text)
    return Array.isArray(value) && value.every((word) => typeof word === 'string') ? value : undefined
  } catch {
    return undefined
  }
}

/** Takes the quotes off and puts the variables in. With `keepsQuotes`, as in a heredoc, they are plain characters. */
export function expand(text: string, variables: Variables, line: Line, keepsQuotes = false): string {
  let at = 0

  function until(end: string | undefined, depth: number): string {
    if (depth > MAX_NESTING) throw mistakeAt(line, `variables are nested more than ${MAX_NESTING} deep`)
    const isQuoted = end === '"' || keepsQuotes
    let result = ''
    for (let character = text[at++]; character !== end; character = text[at++]) {
      if (character === undefined) throw mistakeAt(line, `a closing ${end} is missing`)
      const next = text[at] ?? ''
      const escapable = !isQuoted || ['$', line.escaper, end].includes(next)
      if (character === line.escaper && next && escapable) result += text[at++]
      else if (character === '$') result += variable(depth)
      else if (character === '"' && !isQuoted) result += until('"', depth + 1)
      else if (character === "'" && !isQuoted) result += literal()
      else result += character
      if (result.length > text.length + MAX_CHARACTERS)
        throw mistakeAt(line, `a value has over ${MAX_CHARACTERS} characters`)
    }
    return result
  }

  function literal(): string {
    const [start, end] = [at, text.indexOf("'", at)]
    if (end < 0) throw mistakeAt(line, "a closing ' is missing")
    at = end + 1
    return text.slice(start, end)
  }

  function variable(depth: number): string {
    const syntax = /([A-Za-z_]\w*)|\{(\w+)(:?[-+?]|##?|%%?|(?=\}))/y
    syntax.lastIndex = at
    const [match, bare, name = bare, operator = ''] = syntax.exec(text) ?? []
    if (!match || !name) {
      if (text[at] === '{')
        throw mistakeAt(line, `${text.slice(at - 1, at + 30)} is not a substitution that Hutch knows`)
      return '$'
    }
    at += match.length
    const value = Object.hasOwn(variables, name) ? variables[name] : undefined
    const word = bare ? '' : until('}', depth + 1)
    const isSet = operator.startsWith(':') ? Boolean(value) : value !== undefined
    if (operator.endsWith('+')) return isSet ? word : ''
    if (operator.endsWith('-') && !isSet) return word
    if (operator.endsWith('?') && !isSet)
      throw mistakeAt(line, `${name} ${word || 'is not set'}`, `Give it with --build-arg ${name}=….`)
    return /[#%]/.test(operator) ? trim(value ?? '', word, operator) : (value ?? '')
  }

  return until(undefined, 0)
}

/** `#` takes a pattern off the start and `%` off the end. Doubled, they take the longest match. */
function trim(value: string, pattern: string, operator: string): string {
  const fits = globOf(pattern)
  const lengths = Array.from({ length: Math.min(value.length, 1024) + 1 }, (_, length) => length)
  const cuts = (operator.length > 1 ? lengths.reverse() : lengths).map((length): [cut: string, rest: string] =>
    operator.startsWith('#')
      ? [value.slice(0, length), value.slice(length)]
      : [value.slice(value.length - length), value.slice(0, value.length - length)],
  )
  return cuts.find(([cut]) => fits(cut))?.[1] ?? value
}
