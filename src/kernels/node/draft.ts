interface Range {
  start: number
  end: number
}

/** Source text under edit. Ranges always refer to the original, and no edit moves a line. */
export class Draft {
  readonly #characters: string[]

  constructor(text: string) {
    this.#characters = text.split('')
  }

  /** Blanks the range and puts `text` at its start. */
  replace({ start, end }: Range, text: string): void {
    for (let index = start; index < end; index++) {
      if (this.#characters[index] !== '\n') this.#characters[index] = index - start < text.length ? '' : ' '
    }
    this.#characters[start] = text + this.#characters[start]
  }

  /** Goes around earlier edits of the range, so inner ranges are to be edited first. */
  wrap({ start, end }: Range, before: string, after: string): void {
    this.#characters[start] = before + this.#characters[start]
    this.#characters[end - 1] += after
  }

  toString(): string {
    return this.#characters.join('')
  }
}
