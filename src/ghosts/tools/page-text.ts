import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'

const CONVERT_MS = 20_000

/** A page can be made to take minutes or gigabytes, so it is read on a thread of its own that can be ended. */
const WORKER = new URL('page-worker.js', import.meta.url)

/** HTML as plain text with its links, and any other text as it is. */
export async function textOfPage(bytes: Buffer, contentType: string | undefined, url: string): Promise<string> {
  const type = contentType?.split(';')[0]?.trim().toLowerCase() || 'text/html'
  if (!/^text\/|json|xml|javascript|yaml/.test(type)) {
    const hint = 'Download it with a command, if you need it.'
    throw new HutchError('unsupported', `It is ${inline(type).slice(0, 100)}, and not text.`, hint)
  }
  const isHtml = /html/.test(type)
  const declared = `${contentType} ${isHtml ? bytes.toString('latin1', 0, 2048) : ''}`
  const html = decode(bytes, /charset\s*=\s*["']?([\w-]+)/i.exec(declared)?.[1])
  if (!isHtml) return html

  const worker = new Worker(WORKER, { workerData: { html, url }, resourceLimits: { maxOldGenerationSizeMb: 256 } })
  try {
    return (await once(worker, 'message', { signal: AbortSignal.timeout(CONVERT_MS) }))[0]
  } catch {
    throw new HutchError('limit_exceeded', 'The page is too tangled to be read as text.', 'Try another.')
  } finally {
    await worker.terminate()
  }
}

function decode(bytes: Buffer, charset = 'utf-8'): string {
  try {
    return new TextDecoder(charset).decode(bytes)
  } catch {
    return new TextDecoder().decode(bytes)
  }
}
