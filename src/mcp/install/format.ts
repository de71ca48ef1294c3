// What the formats of clients' config files share.

export type Value = string | number | string[]

/** Edits text in place, so that all else in it stays byte for byte. */
export interface Format {
  name: string
  /** Throws a `SyntaxError` whose message says where. */
  read(text: string): unknown
  /** Sets one value, and makes the tables above it. None of them is there as something else. */
  set(text: string, path: string[], value: Value): string
}

export const splice = (text: string, start: number, end: number, insert: string): string =>
  text.slice(0, start) + insert + text.slice(end)

export const lineEndOf = (text: string): string => /\r?\n/.exec(text)?.[0] ?? '\n'

/** On one line. It is the same in JSON and in TOML, but that TOML wants DEL escaped. */
export const spell = (value: Value): string =>
  Array.isArray(value) ? `[${value.map(spell).join(', ')}]` : JSON.stringify(value).replaceAll('\x7f', '\\u007f')
