# shellcheck shell=bash
# Resumable, checksummed downloads. Source setup.sh first.

# Why a download failed. The reason has been printed too.
UNREACHABLE=3
WRONG_CHECKSUM=4
UNWRITABLE=5

# HF_ENDPOINT names a mirror, and HF_TOKEN opens gated models, as with Hugging Face's own tools.
HUB=${HF_ENDPOINT:-https://huggingface.co}
HUB=${HUB%/}

SMOLLM2=SmolLM2-135M-Instruct
SMOLLM2_REVISION=12fd25f77366fa6b3b4b768ec3050bf629380bac
SMOLLM2_FILES='
8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a 861 config.json
87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013 132 generation_config.json
2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52 655 special_tokens_map.json
4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df 3764 tokenizer_config.json
9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c 2104556 tokenizer.json
5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c 269060552 model.safetensors
4f97533ad95b1b2fea15fbc075c01b94578ebdd7c8138888fa43fa3abd530dc4 6772 README.md'

# has_checksum FILE CHECKSUM. The hub gives a SHA-256 for a large file, and Git's hash for a small
# one. CMake does the sums because every system names its own tools differently.
has_checksum() {
  [[ -f $1 ]] || return
  if ((${#2} == 40)); then
    [[ $(printf 'blob %d\0' "$(wc -c <"$1")" | cat - "$1" | cmake -E sha1sum /dev/stdin) == "$2 "* ]]
  else
    [[ $(cmake -E sha256sum "$1") == "$2 "* ]]
  fi
}

# request CURL_ARGUMENTS... The token goes through a pipe, so that ps does not show it.
request() {
  curl --location --connect-timeout 20 --speed-limit 1 --speed-time 60 --header @- "$@" \
    <<<"${HF_TOKEN:+Authorization: Bearer $HF_TOKEN}"
}

# append_rest URL FILE
append_rest() {
  local progress=--silent
  if [[ -t 2 ]]; then progress=--progress-bar; fi
  request "$progress" --show-error --fail --continue-at - --output "$2" "$1"
}

# download URL FILE CHECKSUM. It writes FILE.part, and renames that once its checksum is right.
download() {
  local url=$1 file=$2 checksum=$3 part=$2.part resumed=false status=0
  local curl_cannot_write=23 curl_cannot_resume=33

  if [[ -s $part ]]; then resumed=true; fi
  has_checksum "$part" "$checksum" || append_rest "$url" "$part" || status=$?

  if ((status == 0)) && has_checksum "$part" "$checksum"; then
    mv "$part" "$file"
  elif $resumed && ((status == 0 || status == curl_cannot_resume)); then
    say "${file##*/} could not be resumed, so it is fetched from the start."
    rm "$part" && download "$@"
  elif ((status == 0)); then
    rm -f "$part"
    say "$url has the wrong checksum, and was discarded."
    return "$WRONG_CHECKSUM"
  elif ((status == curl_cannot_write)); then
    say "$part could not be written. Make room, or point XDG_CACHE_HOME at another disk."
    return "$UNWRITABLE"
  else
    say "$url cannot be reached. A later run carries on from where this one stopped."
    return "$UNREACHABLE"
  fi
}

# download_folder URL FOLDER FILES, where FILES has a line of checksum, size and name for each.
download_folder() {
  local url=$1 folder=$2 checksum size name bytes=0 wanted=() entry
  while read -r checksum size name; do
    if [[ -n $name ]] && ! has_checksum "$folder/$name" "$checksum"; then
      wanted+=("$checksum $name")
      bytes=$((bytes + size))
    fi
  done <<<"$3"
  ((${#wanted[@]} > 0)) || return 0

  say "Downloading $(((bytes + 999999) / 1000000)) MB into $folder"
  mkdir -p "$folder" || return "$UNWRITABLE"
  for entry in "${wanted[@]}"; do
    read -r checksum name <<<"$entry"
    download "$url/$name" "$folder/$name" "$checksum" || return
  done
}

# Fills $CACHE/$SMOLLM2.
download_smollm2() {
  download_folder "$HUB/HuggingFaceTB/$SMOLLM2/resolve/$SMOLLM2_REVISION" "$CACHE/$SMOLLM2" \
    "$SMOLLM2_FILES"
}

# list_files REPOSITORY NAME... prints download_folder's line for each file that the hub has.
list_files() {
  local repository=$1 name headers field value status checksum size
  for name in "${@:2}"; do
    headers=$(request --silent --show-error --head "$HUB/$repository/resolve/main/$name") || return
    status='' checksum='' size=''
    # A large file is a redirection, whose x-linked headers outrank those of its target.
    while read -r field value; do
      case $field in
        http/*) status=${value%% *} ;;
        x-linked-etag:) checksum=$value ;;
        x-linked-size:) size=$value ;;
        etag:) [[ $status != 200 ]] || : "${checksum:=$value}" ;;
        content-length:) [[ $status != 200 ]] || : "${size:=$value}" ;;
      esac
    done < <(tr -d '\r"' <<<"$headers" | tr '[:upper:]' '[:lower:]')
    if [[ $status == 200 ]]; then
      [[ $size =~ ^[0-9]+$ ]] || size=0
      echo "${checksum#w/} $size $name"
    elif [[ $status != 404 ]]; then
      say "$HUB/$repository answers $status. Check the name; a gated model also needs HF_TOKEN."
      return "$UNREACHABLE"
    fi
  done
}

# download_files REPOSITORY NAME... puts those that the hub has into $CACHE/REPOSITORY.
download_files() {
  local files
  files=$(list_files "$@") && download_folder "$HUB/$1/resolve/main" "$CACHE/$1" "$files"
}

# file_names EXTENSION prints the names of such files in the JSON on standard input, each once.
file_names() {
  grep -o "\"[A-Za-z0-9_][A-Za-z0-9._-]*\\.$1\"" | tr -d '"' | sort -u
}

# choose_gguf REPOSITORY prints the GGUF that best suits a G5, or all of its parts.
choose_gguf() {
  local names type
  names=$(request --silent --fail "$HUB/api/models/$1" | file_names gguf | grep -v mmproj) || return
  for type in Q4_0 IQ4_NL Q4_K_M Q8_0 F16; do
    grep -i -m1 "$type\.gguf$" <<<"$names" && return
    grep -i -E "$type-[0-9]+-of-[0-9]+\.gguf$" <<<"$names" && return
  done
  return 1
}
