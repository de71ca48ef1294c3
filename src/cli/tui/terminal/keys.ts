// biome-ignore-all lint/suspicious/noControlCharactersInRegex: keys arrive as control characters
// Ink 6 reads neither bracketed paste nor the mouse, and cannot tell Backspace from Delete.

/** A named key is such as `enter`, `ctrl+c` or `alt+left`. `row` and `column` count from 0. */
export type Key =
  | { name: 'text' | 'paste'; text: string; row?: undefined; column?: undefined }
  | { name: string; text?: undefined; row?: number; column?: number }

const PASTE_START = '\x1b[200~'
const PASTE_END = '\x1b[201~'
const MAX_PASTE = 2_000_000

const TOKEN = /\x1b?\x1b(?:\[[0-?]*[ -/]*[@-~]|O[A-Z])|\x1b[^\x1b]|[\x00-\x1f\x7f]|[^\x00-\x1f\x7f]+/uy
const UNFINISHED = /\x1b(?:\[[0-?]{0,32}|O)?$/y
/** Several lines in one read were not typed, although this terminal does not say so. */
const BARE_PASTE = /^[^\x00-\x08\x1b\x7f]*[^\x00-\x1f]\r+[^\x00-\x1f][^\x00-\x08\x1b\x7f]*$/

const CODES: Record<number, string> = { 8: 'backspace', 9: 'tab', 13: 'enter', 27: 'escape', 127: 'backspace' }
const LETTERS: Record<string, string> = { A: 'up', B: 'down', C: 'right', D: 'left', H: 'home', F: 'end', Z: 'backtab' }
const TILDES = ['', 'home', '', 'delete', 'end', 'pageup', 'pagedown', 'home', 'end']
/** The keypad in kitty's protocol, from its Enter on. */
const KEYPAD_FIRST = 57414
const KEYPAD = ['enter', '', '', 'left', 'right', 'up', 'down', 'pageup', 'pagedown', 'home', 'end', '', 'delete']
const BUTTONS: Record<number, string> = { 0: 'click', 64: 'wheelup', 65: 'wheeldown' }

/** Turns what a terminal sends into keys, wherever that is cut. */
export class KeyDecoder {
  #rest = ''
  #paste: string | undefined

  /** Whether the last bytes are Esc or the start of a sequence, which only time can tell apart. */
  get undecided(): boolean {
    return this.#paste === undefined && this.#rest !== ''
  }

  push(chunk: string): Key[] {
    const input = this.#rest + chunk
    this.#rest = ''
    if (this.#paste === undefined && BARE_PASTE.test(input)) return [{ name: 'paste', text: input }]
    const keys: Key[] = []
    for (let at = 0; at < input.length; ) {
      if (this.#paste !== undefined) {
        at = this.#readPaste(input, at, keys)
        continue
      }
      UNFINISHED.lastIndex = TOKEN.lastIndex = at
      if (UNFINISHED.test(input)) {
        this.#rest = input.slice(at)
        break
      }
      const token = TOKEN.exec(input)?.[0] ?? input.slice(at)
      at += token.length
      if (token.endsWith(PASTE_START)) this.#paste = ''
      else keys.push(keyOf(token))
    }
    return keys
  }

  /** Nothing more has come. A longer start is kept, since the rest of it, as of a paste, must not pass for typing. */
  settle(): Key[] {
    if (!this.undecided || this.#rest !== '\x1b') return []
    this.#rest = ''
    return [{ name: 'escape' }]
  }

  #readPaste(input: string, at: number, keys: Key[]): number {
    const end = input.indexOf(PASTE_END, at)
    const upTo = end < 0 ? Math.max(at, input.length - PASTE_END.length) : end
    const text = (this.#paste + input.slice(at, upTo)).slice(0, MAX_PASTE)
    this.#paste = end < 0 ? text : undefined
    if (end < 0) this.#rest = input.slice(upTo)
    else keys.push({ name: 'paste', text })
    return end < 0 ? input.length : end + PASTE_END.length
  }
}

function keyOf(token: string): Key {
  const code = token.codePointAt(0) ?? 0
  if (code >= 32 && code !== 127) return { name: 'text', text: token }
  if (token.length === 1) return { name: CODES[code] ?? `ctrl+${String.fromCharCode(code + 64).toLowerCase()}` }

  const [, button, column, row] = /^\x1b\[<(\d+);(\d+);(\d+)M$/.exec(token) ?? []
  if (button) return { name: BUTTONS[Number(button)] ?? '', row: Number(row) - 1, column: Number(column) - 1 }
  const [, parameters = '', final] = /^\x1b[[O](.*)(.)$/.exec(token) ?? []
  if (!final) {
    const inner = keyOf(token.slice(1))
    return { name: `alt+${inner.text ?? inner.name}` }
  }
  const [first = 0, modifiers = 1, third = 0] = parameters.split(';').map((part) => Number.parseInt(part, 10) || 1)
  const ofCode = (point: number): string | undefined =>
    CODES[point] ?? KEYPAD[point - KEYPAD_FIRST] ?? (point < 127 ? String.fromCharCode(point) : undefined)
  const name =
    final === 'u' ? ofCode(first) : final !== '~' ? LETTERS[final] : first === 27 ? ofCode(third) : TILDES[first]
  const held = ['shift+', 'alt+', 'ctrl+'].filter((_, bit) => (modifiers - 1) & (1 << bit))
  return { name: name ? held.reverse().join('') + name : '' }
}
