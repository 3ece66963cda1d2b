# A plain script: shelljob run --local --hooks examples/hooks examples/checksum.sh /etc/passwd
file=${1:-/etc/passwd}
sum=$(sha256sum "$file" | cut -d ' ' -f 1)
echo "$file has the checksum $sum"
shelljob output sha256 "$sum"
