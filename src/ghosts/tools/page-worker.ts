// The entry file of the thread that turns one page into text.
import { parentPort, workerData } from 'node:worker_threads'
import { convert, type FormatCallback } from 'html-to-text'

const { html, url }: { html: string; url: string } = workerData

const withoutFragment = (address: string): string | undefined => address.split('#')[0]

const link: FormatCallback = (element, walk, builder) => {
  walk(element.children, builder)
  const href = URL.parse(element.attribs?.href ?? '', url)?.href ?? ''
  if (/^https?:/.test(href) && withoutFragment(href) !== withoutFragment(url)) builder.addInline(` <${href}>`)
}

const selectors = [
  { selector: 'a', format: 'link' },
  { selector: 'tr', format: 'block', options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
  ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { prefix: '', suffix: ' | ' } })),
  ...['img', 'svg', 'script', 'style', 'noscript', 'template'].map((selector) => ({ selector, format: 'skip' })),
  ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
]

parentPort?.postMessage(convert(html, { wordwrap: false, limits: { maxDepth: 200 }, formatters: { link }, selectors }))
