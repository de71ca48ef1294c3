// From a caller's messages to the one prompt that a turn takes.
import { HutchError } from '../protocol/errors.js'
import { imageTypeOf } from '../protocol/image-type.js'
import type { AttachmentData, TurnRequest } from '../protocol/turn-api.js'
import { Prompt } from '../sessions/attachments.js'
import type { Message, UserMessage } from './shapes/input.js'

const MAX_CHARACTERS = 1_000_000
const MAX_ATTACHMENTS = 20

export const saying = (text: string): UserMessage[] => [{ role: 'user', content: [{ type: 'input_text', text }] }]

export const textOf = ({ content }: Pick<Message, 'content'>): string =>
  content.flatMap((part) => ('text' in part ? part.text : [])).join('\n\n')

/** Throws for what a turn would refuse. A conversation that the caller has kept itself is quoted, with who said what. */
export function promptOf(messages: Message[]): Pick<TurnRequest, 'prompt' | 'attachments'> {
  const attachments = messages.flatMap(({ content }) => content).flatMap(attachmentsOf)
  const start = messages.findLastIndex(({ role }) => role !== 'user') + 1
  const earlier = messages.slice(0, start).map((one) => `<${one.role}>\n${textOf(one)}\n</${one.role}>`)
  const latest = messages.slice(start).map(textOf).join('\n\n')
  if (!latest.trim() && attachments.length === 0)
    throw new HutchError('invalid_argument', 'The input has nothing to answer.', "End it with a user's message.")
  const prompt = [
    ...(start > 0 ? [`<conversation_so_far>\n${earlier.join('\n')}\n</conversation_so_far>`] : []),
    latest.trim() ? latest : 'See what is attached.',
  ].join('\n\n')
  if (prompt.length > MAX_CHARACTERS || attachments.length > MAX_ATTACHMENTS) {
    const message = `One turn takes a million characters and ${MAX_ATTACHMENTS} attachments at most.`
    throw new HutchError('limit_exceeded', message, 'Send less at once.')
  }
  void new Prompt({ prompt, attachments }, 0)
  return { prompt, attachments }
}

const base64In = (url: string): string => url.slice(url.indexOf(',') + 1)

function attachmentsOf(part: Message['content'][number]): AttachmentData[] {
  if (part.type === 'input_file') return [{ name: part.filename, base64: base64In(part.file_data) }]
  if (part.type !== 'input_image') return []
  const base64 = base64In(part.image_url)
  const type = imageTypeOf(Buffer.from(base64, 'base64'))
  if (type) return [{ name: type.replace('/', '.'), base64 }]
  throw new HutchError('invalid_argument', 'An image is not a PNG, JPEG, GIF or WebP.', 'Convert it.')
}
