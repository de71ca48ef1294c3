import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js'

/** A tool's result as text. What is not text is only named. */
export function textOf({ content = [], structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text
    if (part.type === 'resource_link') return `[${part.name}: ${part.uri}]`
    if (part.type !== 'resource') return `[${part.mimeType}, not shown]`
    return 'text' in part.resource ? part.resource.text : `[${part.resource.uri}, not shown]`
  })
  const hasText = content.some(({ type }) => type === 'text')
  return (
    [...parts, ...(structuredContent && !hasText ? [JSON.stringify(structuredContent)] : [])].join('\n') ||
    '[no output]'
  )
}
