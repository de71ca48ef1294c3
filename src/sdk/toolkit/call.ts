import { deadline, timeoutError } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import type { OnProgress } from '../../protocol/events.js'
import { imageTypeOf } from '../../protocol/image-type.js'
import type { ToolImage } from './tool.js'

const MAX_IMAGES = 8

/** In base64 this is under the 5 MB that Anthropic takes for an image. */
export const MAX_IMAGE_BYTES = 3.5 * 2 ** 20

/** One call of a tool: how it is stopped, how it reports, and the images that go with its result. */
export class Call {
  readonly images: ToolImage[] = []
  #imageBytes = 0

  constructor(
    readonly signal: AbortSignal,
    readonly report: (text: string) => void,
    /** For the steps of a start, of which the toolkit's owner hears too. */
    readonly onProgress: OnProgress,
  ) {}

  /** Waits for `ms` at most. That the time is up is no error. */
  async waitFor(ms: number, wait: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
    if (ms === 0) return
    using limit = deadline(ms, timeoutError('The wait', ms), this.signal)
    await wait(limit.signal).catch((error) => {
      if (this.signal.aborted || !limit.signal.aborted) throw error
    })
  }

  /** Its type is taken from its bytes, since a provider refuses the whole request for one that is mislabelled. */
  show(bytes: Buffer): void {
    const mediaType = imageTypeOf(bytes)
    if (!mediaType) throw new HutchError('invalid_argument', 'It is not a PNG, JPEG, GIF or WebP.', 'Convert it.')
    if (this.images.length === MAX_IMAGES || this.#imageBytes + bytes.length > MAX_IMAGE_BYTES) {
      const message = `A result may have ${MAX_IMAGES} images, of ${MAX_IMAGE_BYTES / 2 ** 20} MiB in all.`
      throw new HutchError('limit_exceeded', message, 'Show fewer at a time, or make them smaller.')
    }
    this.#imageBytes += bytes.length
    this.images.push({ mediaType, base64: bytes.toString('base64') })
  }
}
