import { isUtf8 } from 'node:buffer'
import * as z from 'zod'
import { HutchError } from '../../../protocol/errors.js'
import { imageTypeOf } from '../../../protocol/image-type.js'
import { inline } from '../../../protocol/plain-text.js'
import type { Sandbox } from '../../sandbox/sandbox.js'
import { MAX_IMAGE_BYTES } from '../call.js'
import { DESTROYS, declare, LOOKS, sandboxId } from './declaration.js'

const PAGE_BYTES = 32 * 1024
const MAX_WRITTEN_CHARACTERS = 4 * 2 ** 20
const MAX_ENTRIES = 300

const path = z.string().min(1).describe('In the sandbox. A relative one starts at its working folder.')
const encoding = z.enum(['text', 'base64']).default('text')

export const readFile = declare({
  title: 'Read a file',
  description: `Reads a file of a sandbox, ${PAGE_BYTES / 1024} KiB at a time. A PNG, JPEG, GIF or WebP comes back as an image.`,
  annotations: LOOKS,
  input: z.strictObject({
    path,
    offset: z.int().min(0).default(0).describe('In bytes, such as the next_offset of the call before.'),
    encoding: encoding.describe('"base64" gives the bytes of any file.'),
    sandbox_id: sandboxId,
  }),
  output: z.object({
    content: z.string(),
    encoding: z.enum(['text', 'base64', 'image']).describe('An image comes with this result, and not as content.'),
    next_offset: z.number().optional().describe('Where the rest begins. Absent at the end of the file.'),
    sandbox_id: z.string(),
  }),
  async run({ path, offset, encoding, sandbox_id: reference }, call, { holdings }) {
    const sandbox = await holdings.use(reference, call)
    const sandbox_id = sandbox.id
    const read = (length: number): Promise<Buffer> => readPart(sandbox, path, offset, length, call.signal)
    const bytes = await read(PAGE_BYTES + 1)
    if (encoding === 'text' && offset === 0 && imageTypeOf(bytes)) {
      call.show(bytes.length > PAGE_BYTES ? await read(MAX_IMAGE_BYTES + 1) : bytes)
      return { content: '', encoding: 'image' as const, sandbox_id }
    }
    const end = Math.min(bytes.length, encoding === 'text' ? startOfCharacter(bytes, PAGE_BYTES, -1) : PAGE_BYTES)
    const next_offset = end < bytes.length ? offset + end : undefined
    if (encoding === 'base64') return { content: bytes.toString('base64', 0, end), encoding, next_offset, sandbox_id }
    const page = bytes.subarray(offset > 0 ? startOfCharacter(bytes, 0, 1) : 0, end)
    if (isUtf8(page) && !page.includes(0)) return { content: page.toString(), encoding, next_offset, sandbox_id }
    const hint = 'Read it with the encoding "base64", or convert it with a command.'
    throw new HutchError('invalid_argument', `${inline(path)} is not text in UTF-8.`, hint)
  },
})

async function readPart(
  { files }: Sandbox,
  path: string,
  offset: number,
  length: number,
  signal: AbortSignal,
): Promise<Buffer> {
  const parts: Uint8Array[] = []
  let position = 0
  for await (const chunk of await files.readStream(path, { signal })) {
    if (position + chunk.length > offset)
      parts.push(chunk.subarray(Math.max(0, offset - position), offset + length - position))
    position += chunk.length
    if (position >= offset + length) break
  }
  if (position >= offset) return Buffer.concat(parts)
  throw new HutchError('invalid_argument', `${inline(path)} has only ${position} bytes.`, 'Give a smaller offset.')
}

/** The nearest one to `index` in that direction, so that no page has a part of a character. */
function startOfCharacter(bytes: Buffer, index: number, step: 1 | -1): number {
  const places = [0, 1, 2, 3].map((count) => index + step * count)
  return places.find((place) => ((bytes[place] ?? 0) & 0xc0) !== 0x80) ?? index
}

export const writeFile = declare({
  title: 'Write a file',
  description: 'Creates or replaces a file of a sandbox, and creates the folders above it.',
  annotations: DESTROYS,
  input: z.strictObject({
    path,
    content: z.string().max(MAX_WRITTEN_CHARACTERS),
    encoding: encoding.describe('Of content.'),
    sandbox_id: sandboxId,
  }),
  output: z.object({ bytes: z.number(), sandbox_id: z.string() }),
  async run({ path, content, encoding, sandbox_id }, call, { holdings }) {
    const bytes = encoding === 'base64' ? fromBase64(content) : Buffer.from(content)
    const sandbox = await holdings.use(sandbox_id, call)
    await sandbox.files.write(path, bytes, { signal: call.signal })
    return { bytes: bytes.length, sandbox_id: sandbox.id }
  },
})

/** `Buffer.from` would pass over what is not base64, and write another file than was meant. */
function fromBase64(text: string): Buffer {
  try {
    return Buffer.from(atob(text), 'latin1')
  } catch {
    throw new HutchError('invalid_argument', 'content is not base64.', 'For text, leave the encoding out.')
  }
}

export const listFiles = declare({
  title: 'List files',
  description: `Lists what a folder of a sandbox holds, by name, ${MAX_ENTRIES} entries at a time.`,
  annotations: LOOKS,
  input: z.strictObject({
    path: z.string().optional().describe("Default: the sandbox's working folder."),
    depth: z.int().min(1).max(64).default(1).describe('How many levels.'),
    offset: z.int().min(0).default(0).describe('The next_offset of the call before.'),
    sandbox_id: sandboxId,
  }),
  output: z.object({
    entries: z.array(
      z.object({
        path: z.string(),
        type: z.enum(['file', 'directory', 'symlink', 'other']),
        size: z.number(),
        target: z.string().optional().describe('Where a symlink points.'),
      }),
    ),
    total: z.number(),
    next_offset: z.number().optional().describe('Absent if there are no more.'),
    sandbox_id: z.string(),
  }),
  async run({ path, depth, offset, sandbox_id }, call, { holdings }) {
    const sandbox = await holdings.use(sandbox_id, call)
    const all = await sandbox.files.list(path || '.', { depth, signal: call.signal })
    let room = PAGE_BYTES
    const entries = all.slice(offset, offset + MAX_ENTRIES).filter(({ path, target = '' }) => {
      room -= path.length + target.length
      return room > 0
    })
    const end = offset + entries.length
    return { entries, total: all.length, next_offset: end < all.length ? end : undefined, sandbox_id: sandbox.id }
  },
})
