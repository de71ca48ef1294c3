import { common, createLowlight } from 'lowlight'
import type { Line, Span, Style } from './line.js'

/** A block that is still arriving is coloured again for each frame. */
const MAX_LENGTH = 12_000
/** Some grammars take time by the square of a line's length. */
const LONG_LINE = /^.{500}/m

const SCOPES: [Style, string[]][] = [
  ['magenta', ['keyword', 'selector-tag', 'template-tag', 'doctag']],
  ['green', ['string', 'regexp', 'addition']],
  ['yellow', ['number', 'literal', 'symbol', 'bullet']],
  ['blue', ['title', 'section', 'name', 'selector-class', 'selector-id']],
  ['cyan', ['built_in', 'type', 'attr', 'attribute', 'variable', 'meta']],
  ['red', ['deletion']],
  ['dim', ['comment', 'quote']],
]
const STYLES = new Map<string, Style>(
  SCOPES.flatMap(([style, scopes]) => scopes.map((scope) => [`hljs-${scope}`, style] as const)),
)

let lowlight: ReturnType<typeof createLowlight> | undefined

type Node = ReturnType<NonNullable<typeof lowlight>['highlight']>['children'][number]

export function highlight(code: string, language: string): Line {
  lowlight ??= createLowlight(common)
  if (code.length > MAX_LENGTH || LONG_LINE.test(code) || !lowlight.registered(language)) return [[code]]
  return lowlight.highlight(language, code).children.flatMap((node) => spansOf(node))
}

function spansOf(node: Node, outer?: Style): Span[] {
  if (node.type === 'text') return [outer ? [node.value, outer] : [node.value]]
  if (node.type !== 'element') return []
  const style = STYLES.get(String([node.properties.className].flat()[0])) ?? outer
  return node.children.flatMap((child) => spansOf(child, style))
}
