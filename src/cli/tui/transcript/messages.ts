import { plain } from '../../../protocol/plain-text.js'
import { indent, type Line, type Span } from '../text/line.js'
import { type Look, MarkdownStream } from '../text/markdown.js'
import { clip, wrap } from '../text/wrap.js'
import { Entry, foldMark } from './entry.js'

const PROMPT_ROWS = 12

export class Prompt extends Entry {
  constructor(
    private readonly text: string,
    private readonly attachments: string[] = [],
    /** Who sent it, unless the user did so here. */
    private readonly origin?: string,
  ) {
    super()
  }

  protected layOut({ width }: Look, unfolded: boolean): Line[] {
    const { text, origin } = this
    const rows = !origin ? wrap([[text, 'bold']], width - 2) : text ? wrap([[text]], width - 2) : []
    const hidden = unfolded || rows.length <= PROMPT_ROWS + 1 ? 0 : rows.length - PROMPT_ROWS
    const files = this.attachments.map((name) => clip([[`+ ${name}`, 'dim']], width - 2))
    const body = [...(hidden ? [...rows.slice(0, PROMPT_ROWS), foldMark(hidden)] : rows), ...files]
    if (!origin) return indent(body, ['❯ ', 'cyan'])
    return indent([clip([[origin, 'magenta', 'bold']], width - 2), ...body], ['❯ ', 'magenta'], ['│ ', 'magenta'])
  }
}

abstract class Streamed extends Entry {
  text = ''

  append(piece: string): void {
    this.text += plain(piece)
    this.changed()
  }
}

export class Reply extends Streamed {
  #layout: { width: number; stream: MarkdownStream } | undefined

  protected layOut({ width, colour }: Look): Line[] {
    if (this.#layout?.width !== width)
      this.#layout = { width, stream: new MarkdownStream({ width: width - 2, colour }) }
    return indent(this.#layout.stream.rows(this.text), ['  '])
  }
}

export class Thought extends Streamed {
  protected layOut({ width }: Look, unfolded: boolean): Line[] {
    const text = this.text.trim()
    if (!text) return []
    const latest = text.slice(text.lastIndexOf('\n') + 1)
    const rows = unfolded
      ? wrap([[text, 'dim', 'italic']], width - 2)
      : [clip([[`Thinking: ${latest}`, 'dim', 'italic']], width - 2)]
    return indent(rows, ['∴ ', 'dim'])
  }
}

/** Something that Hutch itself says. Each paragraph of it wraps. */
export class Note extends Entry {
  constructor(
    private readonly mark: Span,
    private readonly paragraphs: Line[],
  ) {
    super()
  }

  protected layOut({ width }: Look): Line[] {
    return indent(
      this.paragraphs.flatMap((line) => wrap(line, width - 2)),
      this.mark,
    )
  }
}
