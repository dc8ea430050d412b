//! Draws text as a PNG picture.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use std::error::Error;
use std::io::Write;
use unicode_normalization::UnicodeNormalization;

const HEIGHT: RasterHeight = RasterHeight::Size24;
const WIDTH: usize = get_raster_width(FontWeight::Regular, HEIGHT);
const COLUMNS: usize = 72;
const MARGIN: usize = 24;
const LINE_WIDTH: usize = COLUMNS * WIDTH + 2 * MARGIN;
/// Providers shrink a taller picture until it cannot be read.
const MOST_LINES: usize = 160;

pub fn draw(text: &str) -> Result<Vec<u8>, String> {
    let lines = wrapped(&text.nfkc().map(plain_punctuation).collect::<String>());
    if lines.len() > MOST_LINES {
        return Err(format!("the text takes {} lines, and a picture holds {MOST_LINES}", lines.len()));
    }
    let mut file = Vec::new();
    write_png(&lines, &mut file).map_err(|error| error.to_string())?;
    file.shrink_to_fit();
    Ok(file)
}

/// A line at a time, since all the pixels of a long text take megabytes.
fn write_png(lines: &[Vec<char>], file: &mut Vec<u8>) -> Result<(), Box<dyn Error>> {
    let blank = [Vec::new()];
    let mut encoder = png::Encoder::new(file, LINE_WIDTH as u32, ((lines.len() + 2) * HEIGHT.val()) as u32);
    encoder.set_compression(png::Compression::Fast);
    let mut picture = encoder.write_header()?;
    let mut writer = picture.stream_writer()?;
    for line in blank.iter().chain(lines).chain(&blank) {
        let mut pixels = vec![u8::MAX; LINE_WIDTH * HEIGHT.val()];
        for (column, one) in line.iter().enumerate() {
            let glyph = get_raster(*one, FontWeight::Regular, HEIGHT)
                .ok_or_else(|| format!("the picture's font has no U+{:04X}", u32::from(*one)))?;
            for (row, inks) in pixels.chunks_mut(LINE_WIDTH).zip(glyph.rows()) {
                row[MARGIN + column * WIDTH..].iter_mut().zip(inks).for_each(|(pixel, ink)| *pixel = u8::MAX - ink);
            }
        }
        writer.write_all(&pixels)?;
    }
    writer.finish()?;
    Ok(picture.finish()?)
}

/// Models write typographic marks that the font lacks.
fn plain_punctuation(one: char) -> char {
    match one {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '‐'..='―' => '-',
        '\t' => ' ',
        _ => one,
    }
}

fn wrapped(text: &str) -> Vec<Vec<char>> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let mut line = Vec::new();
        for word in paragraph.split_inclusive(' ') {
            for piece in word.chars().collect::<Vec<_>>().chunks(COLUMNS) {
                if line.len() + piece.len() > COLUMNS {
                    lines.push(std::mem::take(&mut line));
                }
                line.extend(piece);
            }
        }
        lines.push(line);
    }
    lines
}
