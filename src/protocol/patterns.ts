/** Whether `name` fits a pattern in which `*` stands for any run of characters. Letter case does not count. */
export function fits(pattern: string, name: string): boolean {
  const [first = '', ...rest] = pattern.toLowerCase().split('*')
  const last = rest.pop()
  const text = name.toLowerCase()
  if (last === undefined) return text === first
  let at = first.length
  for (const part of rest) {
    at = text.indexOf(part, at)
    if (at < 0) return false
    at += part.length
  }
  return text.startsWith(first) && text.endsWith(last) && at <= text.length - last.length
}
