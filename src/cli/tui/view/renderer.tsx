import { Writable } from 'node:stream'
import { type Instance, render } from 'ink'
import { paint } from '../text/line.js'
import { Controls } from './controls.js'
import type { Frame } from './frame.js'

/**
 * Turns frames into rows, with Ink. Left to write by itself, Ink clears the terminal and its scrollback for each frame
 * that fills the screen, and draws nothing when `CI` is set. Its `debug` mode hands over whole frames instead.
 */
export class Renderer implements Disposable {
  #key = ''
  #output = ''
  #ink: Instance | undefined
  readonly #sink = Object.assign(new Writable(), {
    write: (text: string): boolean => {
      this.#output = text
      return true
    },
  })

  rows({ above, cursor: _, ...controls }: Frame): string[] {
    const key = JSON.stringify(controls)
    if (key !== this.#key) {
      const stdout = Object.assign(this.#sink, { columns: controls.size.columns }) as unknown as NodeJS.WriteStream
      const element = <Controls {...controls} />
      if (this.#ink) this.#ink.rerender(element)
      else this.#ink = render(element, { stdout, debug: true, patchConsole: false, isScreenReaderEnabled: false })
    }
    this.#key = key
    // Ink takes time for each cell, and the conversation is laid out already.
    return [...above.map((line) => paint(line, controls.colour)), ...this.#output.split('\n')]
  }

  [Symbol.dispose](): void {
    this.#ink?.unmount()
  }
}
