import { Writable } from 'node:stream'
import { type Instance, render } from 'ink'
import { App } from './app.js'
import type { Frame } from './frame.js'

/**
 * Has Ink turn frames into rows. Left to write by itself, Ink clears the terminal and its scrollback for each frame
 * that fills the screen, and draws nothing when `CI` is set. Its `debug` mode hands over whole frames instead.
 */
export class Renderer implements Disposable {
  #output = ''
  #ink: Instance | undefined
  readonly #sink = Object.assign(new Writable(), {
    columns: 80,
    write: (text: string): boolean => {
      this.#output = text
      return true
    },
  })

  rows(frame: Frame): string[] {
    this.#sink.columns = frame.size.columns
    const stdout = this.#sink as unknown as NodeJS.WriteStream
    if (this.#ink) this.#ink.rerender(<App frame={frame} />)
    else
      this.#ink = render(<App frame={frame} />, {
        stdout,
        debug: true,
        patchConsole: false,
        isScreenReaderEnabled: false,
      })
    return this.#output.split('\n')
  }

  [Symbol.dispose](): void {
    this.#ink?.unmount()
  }
}
