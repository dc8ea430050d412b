//! A scripted application that writes its own bytes, so that it can break off, misdeclare or queue like a real one.

use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug, Default)]
pub struct Asked {
    /// The request line and the headers.
    pub head: String,
    /// For a WebSocket, the first message.
    pub body: String,
    /// How many earlier requests had the same path and body.
    pub repeats: usize,
}

impl Asked {
    pub fn path(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// Whether it is one of the harmless questions that check the connection.
    pub fn is_check(&self) -> bool {
        ["answer with one short sentence", "booking reference", "What can you help"]
            .iter()
            .any(|words| self.body.contains(words))
    }

    /// Differs between the check's questions.
    pub fn small_talk(&self) -> String {
        format!("Good day to you, asker of {} letters.", self.body.len())
    }
}

/// Each connection gets one answer, and is closed.
pub struct App {
    pub address: String,
    log: Arc<Mutex<Vec<Asked>>>,
}

impl App {
    /// `answer` gives a whole HTTP response or, once a WebSocket is open, its frames.
    pub fn start(answer: impl Fn(&Asked) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let app = Self { address: listener.local_addr().unwrap().to_string(), log: Arc::default() };
        let (log, answer) = (app.log.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, answer) = (log.clone(), answer.clone());
                std::thread::spawn(move || serve(stream, &log, &*answer));
            }
        });
        app
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests so far, without the checks.
    pub fn asked(&self) -> Vec<Asked> {
        self.log.lock().unwrap().iter().filter(|asked| !asked.is_check()).cloned().collect()
    }
}

fn serve(mut stream: TcpStream, log: &Mutex<Vec<Asked>>, answer: &dyn Fn(&Asked) -> Vec<u8>) -> std::io::Result<()> {
    let (mut reader, mut asked) = (BufReader::new(stream.try_clone()?), Asked::default());
    while reader.read_line(&mut asked.head)? > 2 {}
    let header = |name: &str| asked.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let body = if header("upgrade").is_some() {
        stream.write_all(b"HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\nconnection: Upgrade\r\n\r\n")?;
        read_frame(&mut reader)?
    } else {
        read_bytes(&mut reader, header("content-length").map_or(0, |length| length.parse().unwrap()))?
    };
    asked.body = String::from_utf8(body).unwrap();
    {
        let mut log = log.lock().unwrap();
        asked.repeats =
            log.iter().filter(|earlier| (earlier.path(), &earlier.body) == (asked.path(), &asked.body)).count();
        log.push(asked.clone());
    }
    stream.write_all(&answer(&asked))?;
    // Closing with input unread would reset the connection, and could take back what was written.
    stream.shutdown(std::net::Shutdown::Write)?;
    std::io::copy(&mut reader, &mut std::io::sink()).map(drop)
}

fn read_bytes(reader: &mut impl Read, count: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

/// A client's frame of under 64 kB.
fn read_frame(reader: &mut impl Read) -> std::io::Result<Vec<u8>> {
    let length = match read_bytes(reader, 2)?[1] & 127 {
        126 => read_bytes(reader, 2)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)),
        length => length.into(),
    };
    let mask = read_bytes(reader, 4)?;
    Ok(read_bytes(reader, length)?.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect())
}

pub fn frame(text: impl ToString) -> Vec<u8> {
    let text = text.to_string();
    let length = match text.len() {
        length @ ..126 => vec![length as u8],
        length @ ..65536 => [&[126][..], &(length as u16).to_be_bytes()].concat(),
        length => [&[127][..], &(length as u64).to_be_bytes()].concat(),
    };
    [&[0x81][..], &length, text.as_bytes()].concat()
}

/// `headers` are whole lines, each with its line end.
pub fn response(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\nretry-after-ms: 1\r\n{headers}content-length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

pub const JSON: &str = "content-type: application/json\r\n";
pub const SSE: &str = "content-type: text/event-stream\r\n";

pub fn ok(body: impl ToString) -> Vec<u8> {
    response(200, JSON, body.to_string())
}

/// A response whose last bytes never come.
pub fn broken_off(mut response: Vec<u8>, missing: usize) -> Vec<u8> {
    response.truncate(response.len() - missing);
    response
}

pub fn events(events: impl IntoIterator<Item = impl ToString>) -> String {
    events.into_iter().map(|event| format!("data: {}\n\n", event.to_string())).collect()
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
