// Scripts that run in the page, in a world of their own that the page's scripts cannot reach.

const SHARED = `
const CONTROLS = 'a[href], button, input:not([type=hidden]), select, textarea, summary, [role=button], [role=link], [onclick], [contenteditable=""], [contenteditable=true]'
const tidy = (text) => (text ?? '').replace(/\\s+/g, ' ').trim()
const shown = (selector, root = document) => [...root.querySelectorAll(selector)].filter((element) => element.checkVisibility())
const labelOf = (element) => tidy(element.ariaLabel || element.labels?.[0]?.innerText || element.innerText || element.placeholder
  || (/^(submit|button|reset)$/.test(element.type) && element.value) || element.querySelector('img')?.alt || element.name || element.title)
function find(target) {
  const bySelector = () => { try { return shown(target)[0] } catch {} }
  const wanted = tidy(target).toLowerCase()
  const byLabel = (fits) => shown(CONTROLS).find((element) => fits(labelOf(element).toLowerCase()))
  const element = /^\\d+$/.test(target) && globalThis.numbered?.[target - 1]
    || byLabel((label) => label === wanted) || bySelector() || (wanted && byLabel((label) => label.includes(wanted)))
  if (element?.isConnected) return element
  throw 'Nothing on the page is ' + JSON.stringify(target) + '. "read" lists what there is.'
}`

const script = (body: string): string => `(target, text) => {${SHARED}\n${body}}`

export const READ = script(`
const root = target ? find(target) : document.body ?? document.documentElement
globalThis.numbered = shown(CONTROLS, root).slice(0, 500)
const lines = numbered.map((element, index) => {
  const kind = element.href ? 'link' : element.localName === 'input' ? element.type + ' input' : element.localName
  const state = /^(checkbox|radio)$/.test(element.type) ? (element.checked ? 'checked' : '') : element.href ?? (element.type === 'password' ? '' : element.value)
  return tidy('[' + (index + 1) + '] ' + kind + ' ' + JSON.stringify(labelOf(element).slice(0, 100)) + ' ' + String(state ?? '').slice(0, 200))
})
const all = (root.innerText ?? root.textContent).trim()
return [all.length > 100000 ? all.slice(0, 100000) + '\\n[… cut; read a part of the page with a target …]' : all, lines.join('\\n')].filter(Boolean).join('\\n\\n')`)

/** Gives the middle of the element. A link that would open another tab opens in this one. */
export const AIM = script(`
const element = find(target)
element.closest('a, form')?.removeAttribute('target')
element.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' })
const { left, top, width, height } = element.getClientRects()[0] ?? element.getBoundingClientRect()
return { x: left + width / 2, y: top + height / 2 }`)

/** Readies a field to be typed over. Returns false for a list, in which it makes the choice by itself. */
export const FOCUS = script(`
const element = find(target)
element.focus()
if (element.localName === 'select') {
  const option = [...element.options].find(({ value, label }) => [value, label].includes(text))
  if (!option) throw 'The choices are: ' + [...element.options].map(({ label }) => label).join(', ')
  option.selected = true
  for (const name of ['input', 'change']) element.dispatchEvent(new Event(name, { bubbles: true }))
  return false
}
if (element.isContentEditable) getSelection().selectAllChildren(element)
else if (element.select) element.select()
else throw JSON.stringify(target) + ' is not a field.'
return true`)

export const WHERE = script(`return document.title + '\\n' + location.href`)

export const STATUS = script(`return performance.getEntriesByType('navigation')[0]?.responseStatus`)
