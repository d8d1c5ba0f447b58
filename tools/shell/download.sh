# shellcheck shell=bash
# Resumable, checksummed downloads. Source setup.sh first.

# Why a download failed. The reason has been printed too.
UNREACHABLE=3
WRONG_CHECKSUM=4
UNWRITABLE=5

SMOLLM2=SmolLM2-135M-Instruct
SMOLLM2_REVISION=12fd25f77366fa6b3b4b768ec3050bf629380bac
SMOLLM2_FILES='
8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a 861 config.json
87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013 132 generation_config.json
2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52 655 special_tokens_map.json
4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df 3764 tokenizer_config.json
9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c 2104556 tokenizer.json
5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c 269060552 model.safetensors'

# has_checksum FILE SHA256. CMake does the sum because every system names its own tool differently.
has_checksum() {
  [[ -f $1 && $(cmake -E sha256sum "$1") == "$2 "* ]]
}

# append_rest URL FILE
append_rest() {
  local progress=--silent
  if [[ -t 2 ]]; then progress=--progress-bar; fi
  curl "$progress" --show-error --fail --location --connect-timeout 20 \
    --speed-limit 1 --speed-time 60 --continue-at - --output "$2" "$1"
}

# download URL FILE SHA256. FILE appears only when it is whole and right.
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

# Fills $CACHE/$SMOLLM2. HF_ENDPOINT names a mirror, as it does for Hugging Face's own tools.
download_smollm2() {
  local hub=${HF_ENDPOINT:-https://huggingface.co}
  download_folder "${hub%/}/HuggingFaceTB/$SMOLLM2/resolve/$SMOLLM2_REVISION" "$CACHE/$SMOLLM2" \
    "$SMOLLM2_FILES"
}
