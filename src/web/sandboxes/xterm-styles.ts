// xterm.js writes style sheets, and style attributes on its spans. The page's policy takes the first only with its nonce and
// the second only through the CSSOM, and xterm.js has an option for neither.
const create = document.createElement.bind(document)
const nonce = document.querySelector<HTMLElement>('meta[name=style-nonce]')?.nonce ?? ''

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === 'style') this.style.cssText = value
  else Element.prototype.setAttribute.call(this, name, value)
}

document.createElement = (name: string, options?: ElementCreationOptions) =>
  Object.assign(create(name, options), name === 'style' ? { nonce } : name === 'span' ? { setAttribute } : {})

export {}
