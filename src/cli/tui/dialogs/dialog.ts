import type { Key } from '../terminal/keys.js'
import type { Point } from '../terminal/screen.js'
import type { Line, Style } from '../text/line.js'

/** The space inside a panel's border. */
export interface Room {
  width: number
  height: number
}

export interface Panel {
  rows: Line[]
  border: Style
  cursor?: Point | undefined
}

/** What takes the input's place until it is answered. */
export interface Dialog {
  /** Until it is `armed`, it gets no keys and shows no answers. */
  view(room: Room, armed: boolean): Panel
  press(key: Key): void
}

/** Closing with nothing is to dismiss it. */
export type MakeDialog<Answer> = (close: (answer?: Answer) => void) => Dialog

export const isDismissal = ({ name }: Key): boolean => name === 'escape' || name === 'ctrl+c'
